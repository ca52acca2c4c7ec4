find_package(hwy CONFIG REQUIRED)
find_package(sleef CONFIG REQUIRED)

set(simd simd/bits.cc simd/columns.cc simd/fold.cc simd/library.cc simd/math.cc simd/move.cc)
add_library(tensift_cpu
  accumulate.cc
  bit_reader.cc
  bits.cc
  cast.cc
  cpu_stream.cc
  evaluate.cc
  interpreter.cc
  joins.cc
  masked.cc
  picks.cc
  reduce.cc
  scalar_loops.cc
  sort.cc
  strided.cc
  sum.cc
  written.cc
  ${simd}
)
target_link_libraries(tensift_cpu PUBLIC tensift_kernels PRIVATE hwy::hwy hwy::hwy_contrib sleef::sleef)
# Honours `#pragma omp simd`, with no OpenMP runtime.
target_compile_options(tensift_cpu PRIVATE -fopenmp-simd)

# Each target compiles the loops once more. These add too little to a neighbour, or have vectors of
# no fixed size; x86 keeps AVX3_DL, AVX3, AVX2 and SSE2.
set(unwanted HWY_AVX10_2 HWY_AVX3_SPR HWY_AVX3_ZEN4 HWY_SSE4 HWY_SSSE3 HWY_NEON_BF16 HWY_ALL_SVE)
list(JOIN unwanted | unwanted)
target_compile_definitions(tensift_cpu PRIVATE "HWY_DISABLED_TARGETS=(${unwanted})")
if(TENSIFT_SANITIZE)
  set_source_files_properties(${simd} PROPERTIES
    COMPILE_OPTIONS -march=native COMPILE_DEFINITIONS HWY_COMPILE_ONLY_STATIC)
endif()
# Highway includes each of these once for each target.
set_source_files_properties(${simd} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
