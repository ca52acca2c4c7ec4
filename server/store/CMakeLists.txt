find_package(utf8_range CONFIG REQUIRED)

add_library(tensift_key key.cc)
target_link_libraries(tensift_key PUBLIC tensift_core PRIVATE utf8_range::utf8_validity)

add_subdirectory(disk)

add_library(tensift_store
  archive.cc data_dir.cc edits.cc leases.cc locks.cc pins.cc recording.cc restore.cc rooms.cc
  snapshot.cc spill.cc store.cc subscription.cc transaction.cc)
target_link_libraries(tensift_store
  PUBLIC tensift_ops tensift_cpu tensift_disk absl::any_invocable)
