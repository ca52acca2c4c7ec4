add_library(tensift_kernels INTERFACE)
target_link_libraries(tensift_kernels INTERFACE tensift_core absl::function_ref)

add_subdirectory(cpu)
add_subdirectory(cuda)

add_library(tensift_no_gpu no_gpu.cc)
target_link_libraries(tensift_no_gpu PUBLIC tensift_kernels)
if(TENSIFT_CUDA)
  add_library(tensift_gpu ALIAS tensift_cuda)
else()
  add_library(tensift_gpu ALIAS tensift_no_gpu)
endif()
