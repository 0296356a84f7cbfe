add_cmocka_tests(classify LINK fabric_support)
# See shortages.h.
foreach(test classify_classifier classify_index)
  target_link_options(${test} PRIVATE
    LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=aligned_alloc
    LINKER:--wrap=pthread_create,--wrap=pthread_join,--wrap=pthread_timedjoin_np)
endforeach()
