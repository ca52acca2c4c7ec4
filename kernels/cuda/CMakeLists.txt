# All of the back end but CUDA itself. It needs no toolkit.
add_library(tensift_gpu_stream assembler.cc device.cc device_memory.cc gpu_stream.cc lowering.cc
                               staging.cc tape_lowering.cc tiling.cc tuning.cc)
target_link_libraries(tensift_gpu_stream PUBLIC tensift_kernels)

# The rest. Tests compile it again, for the PTX runner.
set(sources cuda_driver.cc cuda_heap.cc launch.cu)
list(TRANSFORM sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
set(TENSIFT_CUDA_SOURCES ${sources} CACHE INTERNAL "")

if(TENSIFT_CUDA)
  add_library(tensift_cuda ${sources})
  # The static runtime looks for the driver when first called, so a program starts without one.
  target_link_libraries(tensift_cuda PUBLIC tensift_kernels
                        PRIVATE tensift_gpu_stream CUDA::cudart_static)
endif()
