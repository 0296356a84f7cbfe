add_cmocka_tests(regions LINK verbs_support Threads::Threads m LAUNCHER ${on_fabric})

foreach(name paging vanishing)
  register_test(regions/${name}_without_userfaultfd
    env RTALLY_USERFAULTFD=0 ${on_fabric} $<TARGET_FILE:regions_${name}>)
endforeach()

add_executable(regions_sanitized_fault sanitized/fault.c)
target_link_libraries(regions_sanitized_fault PRIVATE regions_shared)
target_compile_options(regions_sanitized_fault PRIVATE -fsanitize=address)
target_link_options(regions_sanitized_fault PRIVATE -fsanitize=address)
