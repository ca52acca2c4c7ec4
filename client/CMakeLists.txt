# With glibc's allocator, gRPC moves large tensors at half the speed.
find_library(TCMALLOC_LIBRARY tcmalloc_minimal REQUIRED)

add_subdirectory(cpp)
if(TENSIFT_SANITIZE)
  return()
endif()
add_subdirectory(cli)
add_subdirectory(demo)
