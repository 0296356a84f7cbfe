add_cmocka_tests(memory LINK nic_layers fabric_shared)
