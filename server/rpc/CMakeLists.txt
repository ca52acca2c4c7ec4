find_package(protobuf CONFIG REQUIRED)
find_package(gRPC CONFIG REQUIRED)
find_package(OpenSSL REQUIRED)

set(standard standard/health.pb.cc standard/health.pb.h standard/reflection.pb.cc
             standard/reflection.pb.h)
add_custom_command(
  OUTPUT ${standard}
  COMMAND protobuf::protoc -I ${CMAKE_CURRENT_SOURCE_DIR} --cpp_out=. standard/health.proto
          standard/reflection.proto
  DEPENDS standard/health.proto standard/reflection.proto
  COMMENT "Generating the health and reflection sources")
add_custom_target(tensift_generated_standard DEPENDS ${standard})
add_dependencies(tensift_generated tensift_generated_standard)

add_library(tensift_rpc
  ${standard}
  activity.cc
  call.cc
  catalog.cc
  credentials.cc
  doorman.cc
  entrance.cc
  exchange.cc
  execute.cc
  export.cc
  health.cc
  origin.cc
  reactor.cc
  reflection.cc
  reply_gate.cc
  router.cc
  server.cc
  tokens.cc
  uploads.cc
  watch.cc
)
target_include_directories(tensift_rpc SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(tensift_rpc PUBLIC tensift_monitor tensift_runtime
                      PRIVATE tensift_proto tensift_text gRPC::grpc++ OpenSSL::SSL)
set_source_files_properties(${standard} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# In a batch every file is an included one, and GCC takes a coroutine's frame for a header's type.
target_compile_options(tensift_rpc PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
