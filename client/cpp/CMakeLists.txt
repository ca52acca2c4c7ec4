# Expressions and their spelling. Knows nothing of gRPC.
add_library(tensift_expression expression.cc fold.cc parse.cc program_builder.cc)
target_link_libraries(tensift_expression PUBLIC tensift_tensor tensift_text)
if(TENSIFT_SANITIZE)
  return()
endif()

add_library(tensift_client
  bits.cc
  channel.cc
  client.cc
  connection.cc
  retry.cc
  transfer.cc
)
target_link_libraries(tensift_client PUBLIC tensift_expression PRIVATE tensift_service)
