add_cmocka_tests(fabric LINK nic_layers)
