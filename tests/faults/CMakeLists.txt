pkg_check_modules(RDMACM REQUIRED IMPORTED_TARGET librdmacm)
add_cmocka_tests(faults LINK flows_support PkgConfig::RDMACM LAUNCHER ${on_fabric})
