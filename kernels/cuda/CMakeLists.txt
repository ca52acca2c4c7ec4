# All of the back end but CUDA itself. It needs no toolkit, so every build can test it.
add_library(tensift_gpu_stream device.cc device_memory.cc gpu_stream.cc lowering.cc staging.cc)
target_link_libraries(tensift_gpu_stream PUBLIC tensift_kernels)

if(TENSIFT_CUDA)
  find_package(CUDAToolkit REQUIRED)
  add_library(tensift_cuda cuda_driver.cc launch.cu)
  # The static runtime looks for the driver when first called, so a program starts without one.
  target_link_libraries(tensift_cuda PUBLIC tensift_kernels
                        PRIVATE tensift_gpu_stream CUDA::cudart_static)
endif()
