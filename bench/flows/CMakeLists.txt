add_executable(bench_flows flows.c)
target_link_libraries(bench_flows PRIVATE bench_workload nic_control PkgConfig::IBVERBS)
