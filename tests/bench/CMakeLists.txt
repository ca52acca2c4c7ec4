find_package(ZLIB REQUIRED)

add_library(tensift_bench_worker workers/worker.cc)
target_link_libraries(tensift_bench_worker PUBLIC tensift_tensor PRIVATE tensift_files ZLIB::ZLIB)

# bench_worker(NAME LIBRARY...): the program that tests/bench/worker.py starts as NAME.
function(bench_worker name)
  add_executable(bench_${name} workers/${name}.cc)
  target_link_libraries(bench_${name} PRIVATE tensift_bench_worker ${ARGN})
  add_dependencies(benchmarks bench_${name})
endfunction()

bench_worker(kernels tensift_cpu)
bench_worker(indexing tensift_client tensift_cpu tensift_ops)
bench_worker(remote tensift_client ${TCMALLOC_LIBRARY})
