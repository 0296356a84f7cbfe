pkg_check_modules(ZLIB REQUIRED IMPORTED_TARGET GLOBAL zlib)
pkg_check_modules(ZSTD REQUIRED IMPORTED_TARGET GLOBAL libzstd)

sources_below(sources .)
add_library(capture STATIC ${sources})
target_include_directories(capture PUBLIC ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(capture PUBLIC PkgConfig::ZLIB PkgConfig::ZSTD Threads::Threads)
