# RTALLY_SANITIZER instruments the whole build. "address" is ASan, UBSan and libFuzzer's coverage
# together, so that one build serves the tests and the fuzzers.
set(RTALLY_SANITIZER "" CACHE STRING "Instrument everything: address or thread. Needs clang")

if(NOT RTALLY_SANITIZER)
  return()
elseif(NOT CMAKE_C_COMPILER_ID STREQUAL Clang)
  message(FATAL_ERROR "RTALLY_SANITIZER needs -DCMAKE_C_COMPILER=clang")
endif()

set(CMAKE_C_FLAGS_RELWITHDEBINFO "-O1 -gline-tables-only -fno-omit-frame-pointer")

if(RTALLY_SANITIZER STREQUAL address)
  # Stock programs get the NIC's library too, so the runtime has to be one that can be preloaded.
  execute_process(
    COMMAND ${CMAKE_C_COMPILER} -print-file-name=libclang_rt.asan-${CMAKE_SYSTEM_PROCESSOR}.so
    OUTPUT_VARIABLE sanitizer_runtime OUTPUT_STRIP_TRAILING_WHITESPACE)
  get_filename_component(runtime_folder ${sanitizer_runtime} DIRECTORY)
  add_compile_options(-fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined -shared-libasan LINKER:-rpath,${runtime_folder})
elseif(RTALLY_SANITIZER STREQUAL thread)
  add_compile_options(-fsanitize=thread)
  add_link_options(-fsanitize=thread)
else()
  message(FATAL_ERROR "RTALLY_SANITIZER is address or thread, not ${RTALLY_SANITIZER}")
endif()
