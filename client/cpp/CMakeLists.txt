add_library(tensift_client
  bits.cc
  client.cc
  connection.cc
  expression.cc
  fold.cc
  mask_check.cc
  parse.cc
  program_builder.cc
  transfer.cc
)
target_link_libraries(tensift_client PUBLIC tensift_tensor tensift_text PRIVATE tensift_service)
