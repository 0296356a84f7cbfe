add_cmocka_tests(memory LINK fabric_support)
