sources_below(sources make-capture)
add_executable(make-capture ${sources})
target_link_libraries(make-capture PRIVATE PkgConfig::ZLIB)
set_target_properties(make-capture PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
