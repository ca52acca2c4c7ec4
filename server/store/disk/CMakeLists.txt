find_package(nlohmann_json CONFIG REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)

add_library(tensift_disk data_dir.cc import_dir.cc saved_file.cc)
target_link_libraries(tensift_disk
  PUBLIC tensift_files
  PRIVATE absl::crc32c nlohmann_json::nlohmann_json OpenSSL::Crypto)
