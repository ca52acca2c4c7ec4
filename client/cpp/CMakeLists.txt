if(TENSIFT_SANITIZE)
  return()
endif()

add_library(tensift_client
  bits.cc
  call.cc
  channel.cc
  client.cc
  connection.cc
  export.cc
  import.cc
  programs.cc
  retry.cc
  transfer.cc
)
target_link_libraries(tensift_client PUBLIC tensift_expression PRIVATE tensift_files tensift_service)
