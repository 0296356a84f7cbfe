add_cmocka_tests(limits LINK flows_support LAUNCHER ${CMAKE_CURRENT_SOURCE_DIR}/on-small-fabric.sh)
