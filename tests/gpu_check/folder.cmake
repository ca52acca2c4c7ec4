# Fills FOLDER with the script, PROGRAMS and every library that they need from the TOOLCHAIN.
include(${CMAKE_CURRENT_LIST_DIR}/../../packages/bundle.cmake)

file(REMOVE_RECURSE ${FOLDER})
file(COPY ${CMAKE_CURRENT_LIST_DIR}/run ${CMAKE_CURRENT_LIST_DIR}/torch_select.py
     DESTINATION ${FOLDER})
file(COPY ${PROGRAMS} DESTINATION ${FOLDER}/bin)

# Or a run on this machine would use the toolchain's libraries, and hide a missing one.
file(GLOB copies ${FOLDER}/bin/*)
foreach(copy IN LISTS copies)
  file(RPATH_REMOVE FILE ${copy})
endforeach()
execute_process(COMMAND ${STRIP} ${copies} COMMAND_ERROR_IS_FATAL ANY)

bundle(${FOLDER}/lib NOTICES ${FOLDER}/lib BINARIES ${PROGRAMS} ENVIRONMENTS ${TOOLCHAIN}
       STRIP ${STRIP} OBJDUMP ${OBJDUMP})

# Loose, they take three times the room.
execute_process(COMMAND ${CMAKE_COMMAND} -E tar czf programs.tar.gz bin lib
                WORKING_DIRECTORY ${FOLDER} COMMAND_ERROR_IS_FATAL ANY)
file(REMOVE_RECURSE ${FOLDER}/bin ${FOLDER}/lib)
