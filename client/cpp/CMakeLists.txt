if(TENSIFT_SANITIZE)
  return()
endif()

add_library(tensift_client
  arena.cc
  bits.cc
  call.cc
  channel.cc
  client.cc
  connection.cc
  export.cc
  import.cc
  lender.cc
  programs.cc
  reply_sizes.cc
  retry.cc
  transfer.cc
  uploader.cc
)
target_link_libraries(tensift_client PUBLIC tensift_expression PRIVATE absl::hash tensift_files tensift_service)
