add_cmocka_tests(netlink LINK verbs_shared PkgConfig::MNL
  LAUNCHER ${PROJECT_SOURCE_DIR}/tests/support/on-fabric.sh)
