add_cmocka_tests(capture LINK capture)
