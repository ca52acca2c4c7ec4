add_library(tensift_gpu_suite OBJECT EXCLUDE_FROM_ALL stream_test.cc)
target_link_libraries(tensift_gpu_suite PUBLIC tensift_kernels GTest::gmock)
set(suites tensift_gpu_suite tensift_kernel_suite tensift_operation_suite
           tensift_operations_on_stream)

# The shared suites, on a GPU. They skip if the machine has none.
if(NOT TENSIFT_SANITIZE)
  tensift_test(gpu_test PREFIX gpu. SOURCES gpu_backend.cc large_test.cc
    LIBRARIES ${suites} tensift_gpu)
  target_compile_definitions(gpu_test PRIVATE TENSIFT_LARGE_BITS=32 TENSIFT_MAY_SKIP=true)
endif()

if(NOT TENSIFT_PTX)
  return()
endif()

# The same on the PTX runner.
tensift_test(ptx_test PREFIX sm_90. SOURCES gpu_backend.cc large_test.cc
  LIBRARIES ${suites} tensift_ptx_gpu)
target_compile_definitions(ptx_test PRIVATE TENSIFT_LARGE_BITS=20 TENSIFT_MAY_SKIP=false)
# And on its other card, which has no memory pools, with so few blocks that threads take many turns.
if(NOT TENSIFT_SANITIZE)
  gtest_discover_tests(ptx_test DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 TEST_PREFIX sm_75.
    PROPERTIES ENVIRONMENT TENSIFT_TEST_GPU=1
               ENVIRONMENT_MODIFICATION TENSIFT_CUDA_TUNING=set:threads=96,blocks=3,spin_us=0)
endif()

add_library(tensift_gpu_workloads workloads.cc)
target_link_libraries(tensift_gpu_workloads PUBLIC tensift_gpu_stream)

tensift_test(ptx_counts_test SOURCES counts_test.cc tape_counts_test.cc
  LIBRARIES tensift_ops tensift_gpu_workloads tensift_ptx_gpu)

add_library(tensift_gpu_double gpu_double.cc)
target_link_libraries(tensift_gpu_double PUBLIC tensift_ptx_gpu)

tensift_test(gpu_stream_test THREADED
  SOURCES cuda_heap_test.cc gpu_stream_test.cc lowering_test.cc tuning_test.cc
  LIBRARIES tensift_gpu_double tensift_ops)

# The suites that depend on the order of a stream's work, on the double.
tensift_test(gpu_double_test PREFIX double. SOURCES double_backend.cc
  LIBRARIES tensift_gpu_suite tensift_operation_suite tensift_operations_on_stream
            tensift_gpu_double)
