add_subdirectory(store/disk)
