add_cmocka_tests(verbs
  LINK rtally_objects nic_layers PkgConfig::IBVERBS mlx5 Threads::Threads
  LAUNCHER ${PROJECT_SOURCE_DIR}/tests/support/on-fabric.sh)
