pkg_check_modules(MNL REQUIRED IMPORTED_TARGET GLOBAL libmnl)

include(CheckSymbolExists)
set(CMAKE_REQUIRED_INCLUDES ${IBVERBS_INCLUDE_DIRS})
set(CMAKE_REQUIRED_LIBRARIES ${IBVERBS_LINK_LIBRARIES})
check_symbol_exists(ibv_create_counters infiniband/verbs.h HAVE_IBV_COUNTERS)

# The tests link these objects, to reach what the shared library hides.
sources_below(sources .)
add_library(rtally_objects OBJECT ${sources})
target_include_directories(rtally_objects
  PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(rtally_objects PRIVATE
  RTALLY_VERSION="${PROJECT_VERSION}" $<$<BOOL:${HAVE_IBV_COUNTERS}>:HAVE_IBV_COUNTERS>)
target_compile_options(rtally_objects PRIVATE -fno-semantic-interposition)
target_link_libraries(rtally_objects PUBLIC PkgConfig::IBVERBS PkgConfig::MNL)

set(version_script ${CMAKE_CURRENT_SOURCE_DIR}/librtally.map)
add_library(rtally SHARED $<TARGET_OBJECTS:rtally_objects>)
target_include_directories(rtally INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(rtally PRIVATE PkgConfig::IBVERBS PkgConfig::MNL)
target_link_options(rtally PRIVATE -Wl,--version-script=${version_script})
set_target_properties(rtally PROPERTIES
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}
  LINK_DEPENDS ${version_script})
