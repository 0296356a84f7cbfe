cmake_minimum_required(VERSION 3.16)
project(rtally VERSION 0.1.0 LANGUAGES C)

option(RTALLY_TESTS "Build the tests" ON)
option(RTALLY_BENCH "Build the benchmarks, which need their peers' libraries" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Werror -Wshadow -Wstrict-prototypes -Wmissing-prototypes)

include(GNUInstallDirs)
include(cmake/Sources.cmake)

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(IBVERBS REQUIRED IMPORTED_TARGET GLOBAL libibverbs)

foreach(part src/nic src/lib src/capture src/cli tools examples)
  if(EXISTS ${PROJECT_SOURCE_DIR}/${part}/CMakeLists.txt)
    add_subdirectory(${part})
  endif()
endforeach()

if(RTALLY_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(RTALLY_BENCH)
  add_subdirectory(bench)
endif()
