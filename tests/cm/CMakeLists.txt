pkg_check_modules(RDMACM REQUIRED IMPORTED_TARGET librdmacm libibverbs)
add_cmocka_tests(cm LINK PkgConfig::RDMACM Threads::Threads
  LAUNCHER ${PROJECT_SOURCE_DIR}/tests/support/on-fabric.sh)
