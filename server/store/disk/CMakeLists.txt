find_package(nlohmann_json CONFIG REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(SQLite3 REQUIRED)

add_library(tensift_disk
  batch.cc catalog.cc chores.cc draft.cc edit.cc folder.cc import_dir.cc journal.cc recovery.cc
  replay.cc rows.cc saved_file.cc sqlite.cc syncer.cc witness.cc)
target_link_libraries(tensift_disk
  PUBLIC tensift_files tensift_key absl::any_invocable absl::crc32c
  PRIVATE nlohmann_json::nlohmann_json OpenSSL::Crypto SQLite3::SQLite3)
