pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

# cmocka hands every test a state that few of them use.
add_compile_options(-Wno-unused-parameter)
include_directories(${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src)

# Runs a test under `rtally run`, with two devices.
set(on_fabric ${CMAKE_CURRENT_SOURCE_DIR}/support/on-fabric.sh)

# Children, clocks and randomness, for every test.
add_library(test_support STATIC support/container.c support/process.c)
target_link_libraries(test_support PUBLIC PkgConfig::CMOCKA Threads::Threads)

# A fabric of the test's own, without the wrappers.
add_library(fabric_support STATIC support/scratch_fabric.c)
target_link_libraries(fabric_support PUBLIC nic_layers test_support)

# Connected endpoints, through stock libibverbs.
add_library(verbs_support STATIC support/endpoint.c support/traffic.c)
target_link_libraries(verbs_support
  PUBLIC rtally_objects nic_layers PkgConfig::IBVERBS mlx5 Threads::Threads test_support)

# Raw packet QPs, flows and frames.
add_library(flows_support STATIC support/devx.c support/flows.c support/packets.c)
target_link_libraries(flows_support PUBLIC verbs_support nic_control)

set(timeout 240)
if(RTALLY_SANITIZER)
  set(timeout 600)
endif()

function(register_test name)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES
    TIMEOUT ${timeout}
    ENVIRONMENT "RTALLY_BUILD=${PROJECT_BINARY_DIR};RTALLY_SANITIZER=${RTALLY_SANITIZER}")
  # A test that lacks a prerequisite exits with 77. In CI that is a failure.
  if("$ENV{CI}" STREQUAL "")
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
  endif()
endfunction()

# Makes a cmocka program of each test_*.c in this folder, linked with the folder's other C files.
# LAUNCHER is put before the program on its command line.
function(add_cmocka_tests group)
  cmake_parse_arguments(arg "" "" "LINK;LAUNCHER" ${ARGN})
  file(GLOB tests CONFIGURE_DEPENDS test_*.c)
  file(GLOB shared CONFIGURE_DEPENDS *.c)
  list(FILTER shared EXCLUDE REGEX "/test_[^/]*$")
  set(libraries ${arg_LINK} test_support)
  if(shared)
    add_library(${group}_shared STATIC ${shared})
    target_link_libraries(${group}_shared PUBLIC ${libraries})
    set(libraries ${group}_shared)
  endif()
  foreach(source ${tests})
    get_filename_component(name ${source} NAME_WE)
    string(REGEX REPLACE "^test_" "" name ${name})
    add_executable(${group}_${name} ${source})
    target_link_libraries(${group}_${name} PRIVATE ${libraries})
    register_test(${group}/${name} ${arg_LAUNCHER} $<TARGET_FILE:${group}_${name}>)
  endforeach()
endfunction()

file(GLOB groups CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(group ${groups})
  get_filename_component(folder ${group} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
