add_executable(soak_mixed soak.c usage.c victim.c)
target_link_libraries(soak_mixed PRIVATE flows_support)
register_test(soak/mixed ${CMAKE_CURRENT_SOURCE_DIR}/soak.sh 3)

if(RTALLY_SANITIZER)
  target_compile_definitions(soak_mixed PRIVATE ALLOCATOR_KEEPS_FREED_MEMORY)
endif()
