# Read by find_package(tensift). Defines the target tensift::client.
if(TARGET tensift::client)
  return()
endif()

# Each way sets _tensift_needs to the targets that the headers call.
if(EXISTS "${CMAKE_CURRENT_LIST_DIR}/tensift-bundled.cmake")
  include("${CMAKE_CURRENT_LIST_DIR}/tensift-bundled.cmake")
else()
  include(CMakeFindDependencyMacro)
  find_dependency(absl CONFIG)
  set(_tensift_needs absl::function_ref absl::inlined_vector absl::status_macros absl::statusor
                     absl::strings)
endif()

get_filename_component(_tensift_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
add_library(tensift::client SHARED IMPORTED)
set_target_properties(tensift::client PROPERTIES
  IMPORTED_LOCATION "${_tensift_prefix}/lib/libtensift.so"
  INTERFACE_COMPILE_FEATURES cxx_std_20
  INTERFACE_INCLUDE_DIRECTORIES "${_tensift_prefix}/include"
  INTERFACE_LINK_LIBRARIES "${_tensift_needs}")
unset(_tensift_needs)
unset(_tensift_prefix)
