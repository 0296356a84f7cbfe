add_cmocka_tests(steering
  LINK verbs_shared nic_control
  LAUNCHER ${PROJECT_SOURCE_DIR}/tests/support/on-fabric.sh)
