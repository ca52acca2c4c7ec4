cmake_policy(VERSION 3.28...4.4)

# publish_headers(SOURCE FOLDER HEADER...): copies the headers, and those that they include, from
# the tree SOURCE into FOLDER/tensift. A name such as "core/base/error.h" would clash in a shared
# prefix, so it becomes "tensift/error.h".
function(publish_headers source folder)
  set(own_include "#include \"((client|core)/([a-z_]+/)*([a-z_0-9]+\\.h))\"")
  set(pending ${ARGN})
  set(published)
  while(pending)
    list(POP_FRONT pending header)
    if(header IN_LIST published)
      continue()
    endif()
    list(APPEND published ${header})
    cmake_path(GET header FILENAME name)
    if(EXISTS ${folder}/tensift/${name})
      message(FATAL_ERROR "${header} and another public header would both be tensift/${name}")
    endif()

    file(READ ${source}/${header} text)
    string(REGEX MATCHALL "${own_include}" includes "${text}")
    list(TRANSFORM includes REPLACE "${own_include}" "\\1")
    list(APPEND pending ${includes})
    string(REGEX REPLACE "${own_include}" "#include \"tensift/\\4\"" text "${text}")
    file(WRITE ${folder}/tensift/${name} "${text}")
  endwhile()
endfunction()
