add_cmocka_tests(classify LINK nic_layers)
# So that tests can make allocations fail.
target_link_options(classify_classifier PRIVATE
  LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=aligned_alloc)
