add_cmocka_tests(preload LINK nic_layers PkgConfig::IBVERBS Threads::Threads LAUNCHER ${on_fabric})
