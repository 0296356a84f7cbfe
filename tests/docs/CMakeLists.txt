register_test(docs/pages ${CMAKE_CURRENT_SOURCE_DIR}/test_pages.py)
