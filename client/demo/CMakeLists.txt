add_library(tensift_server_process server_process.cc)
target_link_libraries(tensift_server_process PUBLIC tensift_core)

add_executable(tensift-demo main.cc)
target_link_libraries(tensift-demo PRIVATE
  tensift_client tensift_server_process ${TCMALLOC_LIBRARY})
