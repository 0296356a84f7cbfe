file(GLOB scripts CONFIGURE_DEPENDS test_*.sh)
foreach(script ${scripts})
  get_filename_component(name ${script} NAME_WE)
  string(REGEX REPLACE "^test_" "" name ${name})
  register_test(e2e/${name} bash ${script})
endforeach()

# The one test whose data is not part of the project.
set_tests_properties(e2e/public_captures PROPERTIES SKIP_RETURN_CODE 77)
