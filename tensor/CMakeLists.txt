add_library(tensift_tensor
  buffer.cc
  dtype.cc
  error.cc
  layout.cc
  machine.cc
  program.cc
  scalar.cc
  shape.cc
  tensor.cc
  units.cc
  uses.cc
)
target_include_directories(tensift_tensor PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(tensift_tensor PUBLIC
  absl::cord absl::inlined_vector absl::status absl::status_macros absl::statusor absl::str_format
  absl::strings)
set_source_files_properties(program.cc PROPERTIES
  COMPILE_DEFINITIONS TENSIFT_VERSION="${PROJECT_VERSION}")

add_subdirectory(files)
add_subdirectory(text)
