add_cmocka_tests(rules LINK rtally_objects)
