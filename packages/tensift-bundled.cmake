# The libraries that come with tensift, for tensift-config.cmake. Defines tensift::tcmalloc too.
get_filename_component(_tensift_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

# Abseil needs a newer C++ runtime than most systems have, and that one also serves older compilers.
file(GLOB _tensift_libraries
  "${_tensift_prefix}/lib/tensift/libabsl_*" "${_tensift_prefix}/lib/tensift/libgcc_s.*"
  "${_tensift_prefix}/lib/tensift/libstdc++.*")
add_library(tensift::bundled INTERFACE IMPORTED)
set_target_properties(tensift::bundled PROPERTIES
  INTERFACE_INCLUDE_DIRECTORIES "${_tensift_prefix}/include/tensift/bundled"
  INTERFACE_LINK_LIBRARIES "${_tensift_libraries}")
set(_tensift_needs tensift::bundled)

file(GLOB _tensift_libraries "${_tensift_prefix}/lib/tensift/libtcmalloc_minimal.*")
add_library(tensift::tcmalloc INTERFACE IMPORTED)
# A program need not call it by name, and the linker would then drop it.
target_link_libraries(tensift::tcmalloc INTERFACE
  -Wl,--push-state,--no-as-needed "${_tensift_libraries}" -Wl,--pop-state tensift::bundled)
unset(_tensift_libraries)
