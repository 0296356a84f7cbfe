sources_below(sources .)
add_executable(rtally_command ${sources})
set_target_properties(rtally_command PROPERTIES
  OUTPUT_NAME rtally
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_include_directories(rtally_command PRIVATE ${PROJECT_SOURCE_DIR}/src)

# The NIC's wrappers come first, as if preloaded. They are dormant until a fabric is named.
target_link_libraries(rtally_command PRIVATE -Wl,--no-as-needed rtally-nic -Wl,--as-needed)
target_link_libraries(rtally_command
  PRIVATE nic_control rtally capture PkgConfig::IBVERBS Threads::Threads m)

# libmicrohttpd and libpcap are loaded on demand, so only their headers are needed here.
pkg_check_modules(MICROHTTPD REQUIRED libmicrohttpd)
pkg_check_modules(PCAP REQUIRED libpcap)
pkg_check_modules(NCURSES REQUIRED IMPORTED_TARGET ncursesw)
target_include_directories(rtally_command
  SYSTEM PRIVATE ${MICROHTTPD_INCLUDE_DIRS} ${PCAP_INCLUDE_DIRS})
target_link_libraries(rtally_command PRIVATE PkgConfig::NCURSES ${CMAKE_DL_LIBS})

if(sanitizer_runtime)
  set_property(SOURCE run/preload.c
    PROPERTY COMPILE_DEFINITIONS SANITIZER_RUNTIME="${sanitizer_runtime}")
endif()
