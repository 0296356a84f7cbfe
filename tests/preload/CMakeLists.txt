add_cmocka_tests(preload
  LINK nic_layers PkgConfig::IBVERBS Threads::Threads
  LAUNCHER ${PROJECT_SOURCE_DIR}/tests/support/on-fabric.sh)
