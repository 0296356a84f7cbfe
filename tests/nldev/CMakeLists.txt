add_cmocka_tests(nldev LINK verbs_support PkgConfig::MNL LAUNCHER ${on_fabric})
