pkg_check_modules(RDMACM REQUIRED IMPORTED_TARGET librdmacm libibverbs)
add_cmocka_tests(rdma_cm LINK PkgConfig::RDMACM Threads::Threads LAUNCHER ${on_fabric})
