set(CMAKE_UNITY_BUILD ON)
add_subdirectory(ops)
add_subdirectory(runtime)
add_subdirectory(store/disk)
