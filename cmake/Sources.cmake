# Sets VARIABLE to every C file below the given folders: a folder is a layer, so there is no
# list of files to keep in step with it.
function(sources_below variable)
  list(TRANSFORM ARGN APPEND /*.c OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${patterns})
  set(${variable} ${files} PARENT_SCOPE)
endfunction()
