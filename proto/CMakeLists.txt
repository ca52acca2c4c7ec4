find_package(protobuf CONFIG REQUIRED)
find_package(gRPC CONFIG REQUIRED)

set(protos tensor operations resident service)
list(TRANSFORM protos REPLACE "(.+)" "tensift/v1/\\1.proto")
list(TRANSFORM protos REPLACE "\\.proto$" ".pb.cc" OUTPUT_VARIABLE message_sources)
list(TRANSFORM protos REPLACE "\\.proto$" ".pb.h" OUTPUT_VARIABLE message_headers)
set(service_files tensift/v1/service.grpc.pb.cc tensift/v1/service.grpc.pb.h)
add_custom_command(
  OUTPUT ${message_sources} ${message_headers} ${service_files}
  COMMAND protobuf::protoc -I ${CMAKE_CURRENT_SOURCE_DIR} --cpp_out=. --grpc_out=.
          --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin> ${protos}
  DEPENDS ${protos}
  COMMENT "Generating the tensift.v1 sources")
add_custom_target(tensift_generated DEPENDS ${message_headers} ${service_files})

# The messages, and their conversion to and from plain structs. Knows nothing of gRPC.
add_library(tensift_proto
  ${message_sources}
  activity_codec.cc
  chunks.cc
  resident_codec.cc
  screen.cc
  service_codec.cc
  step_codec.cc
  tensor_codec.cc
)
add_dependencies(tensift_proto tensift_generated)
set_source_files_properties(${message_sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(tensift_proto SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(tensift_proto PUBLIC tensift_expression protobuf::libprotobuf)

if(NOT TENSIFT_SANITIZE)
  add_library(tensift_service ${service_files})
  target_link_libraries(tensift_service PUBLIC tensift_proto gRPC::grpc++)
endif()
