find_package(utf8_range CONFIG REQUIRED)

add_subdirectory(disk)

add_library(tensift_store archive.cc key.cc leases.cc locks.cc pins.cc store.cc transaction.cc)
target_link_libraries(tensift_store
  PUBLIC tensift_ops tensift_cpu tensift_disk absl::any_invocable
  PRIVATE utf8_range::utf8_validity)
