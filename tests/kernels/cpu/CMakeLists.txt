add_library(tensift_cpu_test_backend backend.cc)
target_link_libraries(tensift_cpu_test_backend PUBLIC tensift_cpu)

find_package(hwy CONFIG REQUIRED)
tensift_test(cpu_kernels_test SOURCES cpu_stream_test.cc main.cc
  LIBRARIES tensift_kernel_suite tensift_cpu_test_backend hwy::hwy)
