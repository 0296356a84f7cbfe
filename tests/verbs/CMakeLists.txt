add_cmocka_tests(verbs LINK verbs_support LAUNCHER ${on_fabric})
