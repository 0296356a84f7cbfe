add_cmocka_tests(fabric LINK fabric_support)
