add_library(tensift_gpu_double gpu_double.cc host_kernels.cc)
target_link_libraries(tensift_gpu_double PUBLIC tensift_kernels PRIVATE tensift_gpu_stream)
set_source_files_properties(host_kernels.cc PROPERTIES COMPILE_OPTIONS -O1)

tensift_test(gpu_stream_test THREADED SOURCES gpu_stream_test.cc lowering_test.cc
  LIBRARIES tensift_gpu_double tensift_gpu_stream)

add_library(tensift_gpu_suite OBJECT stream_test.cc)
target_link_libraries(tensift_gpu_suite PUBLIC tensift_kernels GTest::gmock)
set(suites tensift_gpu_suite tensift_kernel_suite tensift_operation_suite
           tensift_operations_on_stream)

# The shared suites, on the kernels as built for the host.
tensift_test(gpu_double_test PREFIX double. SOURCES double_backend.cc large_test.cc
  LIBRARIES ${suites} tensift_gpu_double)
target_compile_definitions(gpu_double_test PRIVATE TENSIFT_LARGE_BITS=16)

# The same on the machine's first GPU. They skip if it has none.
if(NOT TENSIFT_SANITIZE)
  tensift_test(gpu_test PREFIX gpu. SOURCES gpu_backend.cc large_test.cc
    LIBRARIES ${suites} tensift_gpu)
  target_compile_definitions(gpu_test PRIVATE TENSIFT_LARGE_BITS=32)
endif()
