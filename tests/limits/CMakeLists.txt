add_cmocka_tests(limits LINK steering_shared
  LAUNCHER ${CMAKE_CURRENT_SOURCE_DIR}/on-small-fabric.sh)
