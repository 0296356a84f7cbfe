pkg_check_modules(DPDK REQUIRED libdpdk)

# The peers' side is compiled for this processor, as DPDK programs are. Ours is as it ships.
add_library(classify_peers STATIC dpdk.c peer_acl.c peer_hash.c)
target_include_directories(classify_peers SYSTEM PRIVATE ${DPDK_INCLUDE_DIRS})
target_include_directories(classify_peers PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(classify_peers PRIVATE ${DPDK_CFLAGS_OTHER} -O3 -march=native)
target_link_directories(classify_peers PUBLIC ${DPDK_LIBRARY_DIRS})
target_link_libraries(classify_peers PUBLIC rte_acl rte_hash rte_eal)

add_executable(bench_classify bare.c device.c main.c measure.c)
target_link_libraries(bench_classify PRIVATE -Wl,--no-as-needed rtally-nic -Wl,--as-needed
  classify_peers bench_workload nic_control rtally m)
