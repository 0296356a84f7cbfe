pkg_check_modules(RDMACM REQUIRED IMPORTED_TARGET librdmacm)
add_cmocka_tests(faults LINK steering_shared PkgConfig::RDMACM
  LAUNCHER ${PROJECT_SOURCE_DIR}/tests/support/on-fabric.sh)
