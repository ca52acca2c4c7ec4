find_package(libzip CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(utf8_range CONFIG REQUIRED)

add_library(tensift_files
  archive_writer.cc
  elements.cc
  files.cc
  io.cc
  npy.cc
  npy_header.cc
  npz.cc
  safetensors.cc
  safetensors_header.cc
  shared_memory.cc
  tensor_file.cc
  zip_rewrite.cc
)
target_link_libraries(tensift_files
  PUBLIC tensift_core
  PRIVATE tensift_text libzip::zip nlohmann_json::nlohmann_json utf8_range::utf8_validity)
