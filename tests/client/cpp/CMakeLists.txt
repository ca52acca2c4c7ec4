tensift_test(client_test
  SOURCES client_test.cc shared_memory_test.cc transfer_test.cc
  LIBRARIES tensift_client tensift_server_process)
target_compile_definitions(client_test PRIVATE TENSIFTD="$<TARGET_FILE:tensiftd>")
add_dependencies(client_test tensiftd)
