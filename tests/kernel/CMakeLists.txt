# Run by `make test-kernel`, and not by ctest.
add_executable(kernel_bad_ioctls bad_ioctls.c)
target_link_libraries(kernel_bad_ioctls PRIVATE PkgConfig::IBVERBS)

add_executable(kernel_bad_netlink bad_netlink.c)
target_link_libraries(kernel_bad_netlink PRIVATE rtally_objects)
