set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
include_directories(${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/tests
  ${PROJECT_SOURCE_DIR}/tools)

# Rule sets, and frames that match them.
add_library(bench_workload STATIC
  classify/rules.c classify/traffic.c ${PROJECT_SOURCE_DIR}/tools/make-capture/workload.c)
target_include_directories(bench_workload PUBLIC ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(bench_workload PUBLIC PkgConfig::ZLIB)

file(GLOB groups CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(group ${groups})
  get_filename_component(folder ${group} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
