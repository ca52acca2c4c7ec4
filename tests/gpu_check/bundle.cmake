# Fills FOLDER with the script, PROGRAMS and every library that they need but the C library.
file(REMOVE_RECURSE ${FOLDER})
file(COPY ${CMAKE_CURRENT_LIST_DIR}/run ${CMAKE_CURRENT_LIST_DIR}/torch_select.py
     DESTINATION ${FOLDER})
file(COPY ${PROGRAMS} DESTINATION ${FOLDER}/bin)

file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${PROGRAMS} RESOLVED_DEPENDENCIES_VAR libraries
     PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread|resolv)\\.so")
file(COPY ${libraries} DESTINATION ${FOLDER}/lib FOLLOW_SYMLINK_CHAIN)

# Or a run on this machine would use the toolchain's libraries, and hide a missing one.
file(GLOB copies ${FOLDER}/bin/*)
foreach(copy IN LISTS copies)
  file(RPATH_REMOVE FILE ${copy})
endforeach()

file(GLOB binaries ${FOLDER}/bin/* ${FOLDER}/lib/*)
foreach(binary IN LISTS binaries)
  if(NOT IS_SYMLINK ${binary})
    execute_process(COMMAND ${STRIP} ${binary} COMMAND_ERROR_IS_FATAL ANY)
  endif()
endforeach()

# Loose, the libraries are most of the folder's size.
execute_process(COMMAND ${CMAKE_COMMAND} -E tar czf lib.tar.gz lib WORKING_DIRECTORY ${FOLDER}
                COMMAND_ERROR_IS_FATAL ANY)
file(REMOVE_RECURSE ${FOLDER}/lib)
