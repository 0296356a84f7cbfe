add_cmocka_tests(steering LINK flows_support LAUNCHER ${on_fabric})
