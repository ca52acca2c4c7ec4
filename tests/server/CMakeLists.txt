add_subdirectory(durable)
add_subdirectory(ops)
add_subdirectory(runtime)
add_subdirectory(store/disk)
