add_executable(bench_memory memory.c)
target_link_libraries(bench_memory PRIVATE nic_layers)
