# What is timed is optimised, as a server is.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

add_library(tensift_gpu_benchmark OBJECT benchmark_main.cc kernel_times.cc transfers.cc whole_steps.cc)
target_link_libraries(tensift_gpu_benchmark PUBLIC tensift_gpu_workloads CUDA::toolkit)

add_executable(gpu_crossover crossover.cc)
target_link_libraries(gpu_crossover PRIVATE tensift_client)

# Not for ctest: the script gives it a server.
add_executable(gpu_server_test concurrent_writes_test.cc on_server.cc)
target_link_libraries(gpu_server_test PRIVATE
  tensift_operation_suite tensift_client GTest::gmock_main)
target_compile_options(gpu_server_test PRIVATE -O0)

# For test_run.py.
ptx_library(tensift_ptx_peers peers.cu)
add_executable(ptx_benchmark)
target_link_libraries(ptx_benchmark PRIVATE tensift_gpu_benchmark tensift_ptx_peers tensift_ptx_gpu)

if(NOT TENSIFT_CUDA)
  return()
endif()

add_executable(gpu_benchmark peers.cu)
target_link_libraries(gpu_benchmark PRIVATE tensift_gpu_benchmark tensift_gpu)

set(programs tensift tensiftd gpu_test gpu_server_test gpu_benchmark gpu_crossover)
list(TRANSFORM programs REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE files)
add_custom_target(gpu_check_folder
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${PROJECT_BINARY_DIR}/gpu-check "-DPROGRAMS=${files}"
          -DTOOLCHAIN=${absl_DIR}/../../.. -DSTRIP=${CMAKE_STRIP} -DOBJDUMP=${CMAKE_OBJDUMP}
          -P ${CMAKE_CURRENT_LIST_DIR}/folder.cmake
  VERBATIM)
