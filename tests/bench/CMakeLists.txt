find_package(ZLIB REQUIRED)
# Unlike the tests, the contenders are optimised.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

add_library(tensift_bench_worker workers/worker.cc)
target_link_libraries(tensift_bench_worker PUBLIC tensift_core PRIVATE tensift_files ZLIB::ZLIB)

# bench_worker(NAME LIBRARY...): the program that tests/bench/worker.py starts as NAME.
function(bench_worker name)
  add_executable(bench_${name} workers/${name}.cc)
  target_link_libraries(bench_${name} PRIVATE tensift_bench_worker ${ARGN})
  add_dependencies(benchmarks bench_${name})
endfunction()

bench_worker(kernels tensift_cpu)
bench_worker(indexing tensift_client tensift_cpu tensift_ops)
bench_worker(remote tensift_client ${TCMALLOC_LIBRARY})

find_package(protobuf CONFIG REQUIRED)
find_package(gRPC CONFIG REQUIRED)
set(bare workers/bare.pb.cc workers/bare.pb.h workers/bare.grpc.pb.cc workers/bare.grpc.pb.h)
add_custom_command(
  OUTPUT ${bare}
  COMMAND protobuf::protoc -I ${CMAKE_CURRENT_SOURCE_DIR} --cpp_out=. --grpc_out=.
          --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin> workers/bare.proto
  DEPENDS workers/bare.proto)
add_custom_target(tensift_generated_bare DEPENDS ${bare})
add_dependencies(tensift_generated tensift_generated_bare)
bench_worker(bare gRPC::grpc++ -Wl,--no-as-needed ${TCMALLOC_LIBRARY})
target_sources(bench_bare PRIVATE ${bare})
target_include_directories(bench_bare SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
set_source_files_properties(${bare} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

if(TENSIFT_PTX)
  find_package(nlohmann_json CONFIG REQUIRED)
  add_executable(bench_ptx workers/ptx.cc)
  target_link_libraries(bench_ptx PRIVATE
    tensift_gpu_workloads tensift_ptx_gpu nlohmann_json::nlohmann_json)
endif()
