find_package(ZLIB REQUIRED)

add_executable(bench_flows flows.c ../classify/rules.c ../classify/traffic.c)
target_link_libraries(bench_flows PRIVATE nic_control PkgConfig::IBVERBS ZLIB::ZLIB)
