add_cmocka_tests(transport LINK verbs_support LAUNCHER ${on_fabric})
