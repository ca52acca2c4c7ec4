# Unlike the tests, the runner is optimised.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

add_library(tensift_ptx accesses.cc arithmetic.cc control.cc grid.cc memory.cc parse.cc)
target_link_libraries(tensift_ptx PUBLIC tensift_core CUDA::toolkit)
# These touch no memory of a kernel's, and a sanitizer would make them ten times slower.
set_source_files_properties(arithmetic.cc control.cc grid.cc parse.cc PROPERTIES
  COMPILE_OPTIONS "-O2;-fno-sanitize=all")

# In place of CUDA::cudart_static.
add_library(tensift_ptx_runner launches.cc runtime.cc)
target_link_libraries(tensift_ptx_runner PUBLIC tensift_ptx)

# ptx_library(NAME SOURCE...): CUDA code, compiled for the runner's two cards.
function(ptx_library name)
  add_library(${name} ${ARGN})
  set_target_properties(${name} PROPERTIES
    CUDA_ARCHITECTURES "75-virtual;90-virtual" CUDA_RUNTIME_LIBRARY None)
  target_compile_options(${name} PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--no-compress -lineinfo -DNDEBUG>)
  target_link_libraries(${name} PUBLIC tensift_ptx_runner)
endfunction()

# In place of tensift_gpu: the same sources, on the runner.
ptx_library(tensift_ptx_gpu ${TENSIFT_CUDA_SOURCES})
target_link_libraries(tensift_ptx_gpu PUBLIC tensift_gpu_stream)

if(NOT TENSIFT_SANITIZE)
  add_executable(ptx_tensiftd)
  target_link_libraries(ptx_tensiftd PRIVATE tensift_server_main tensift_ptx_gpu)
  set_target_properties(ptx_tensiftd PROPERTIES OUTPUT_NAME tensiftd RUNTIME_OUTPUT_DIRECTORY bin)
endif()

ptx_library(tensift_planted EXCLUDE_FROM_ALL planted.cu)
tensift_test(ptx_runner_test SOURCES runner_test.cc LIBRARIES tensift_planted)
