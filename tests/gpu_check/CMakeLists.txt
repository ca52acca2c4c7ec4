add_library(tensift_gpu_workloads workloads.cc)
target_link_libraries(tensift_gpu_workloads PUBLIC tensift_gpu_stream)

add_executable(gpu_benchmark benchmark.cc peers.cu)
target_link_libraries(gpu_benchmark PRIVATE tensift_gpu)

add_executable(gpu_crossover crossover.cc)
target_link_libraries(gpu_crossover PRIVATE tensift_client)

# Not for ctest: the script gives it a server.
add_executable(gpu_server_test on_server.cc)
target_link_libraries(gpu_server_test PRIVATE
  tensift_operation_suite tensift_client GTest::gmock_main)

set(programs tensiftd gpu_test gpu_server_test gpu_benchmark gpu_crossover)
list(TRANSFORM programs REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE files)
add_custom_target(gpu_check_folder
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${PROJECT_BINARY_DIR}/gpu-check "-DPROGRAMS=${files}"
          -DTOOLCHAIN=${absl_DIR}/../../.. -DSTRIP=${CMAKE_STRIP} -DOBJDUMP=${CMAKE_OBJDUMP}
          -P ${CMAKE_CURRENT_LIST_DIR}/folder.cmake
  VERBATIM)
