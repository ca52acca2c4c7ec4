cmake_minimum_required(VERSION 3.28)
file(STRINGS version.txt version)
project(tensift VERSION ${version} LANGUAGES CXX)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS version.txt)

set(TENSIFT_SANITIZE "" CACHE STRING "A -fsanitize= list. Such a build leaves out gRPC.")
option(TENSIFT_FUZZ "Build the libFuzzer programs. Needs Clang and TENSIFT_SANITIZE.")
option(TENSIFT_CUDA "Build the CUDA back end, for CMAKE_CUDA_ARCHITECTURES")
option(TENSIFT_PTX "Build the tests that run the CUDA back end on the host. Needs nvcc.")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
# Abseil and the standard library cost a file four seconds, and its own code about one. So a target's
# files compile in batches, and two files of one target cannot give one private name two meanings.
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 10)
set(CMAKE_UNITY_BUILD_RELOCATABLE ON)

# Aggregates name only the fields that differ from their defaults, and RETURN_IF_ERROR holds an else.
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers -Wno-dangling-else)
# A switch has no default, so that one which forgets an enumerator does not compile.
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Werror=switch>)
# GCC takes an absl::InlinedVector's unused inline slots for uninitialised reads.
add_compile_options(-Wno-maybe-uninitialized -Wno-uninitialized)
# A fused multiply-add rounds once where NumPy rounds twice.
add_compile_options(-ffp-contract=off)
# Nothing reads errno after a square root, and a loop that might set it is not vectorised.
add_compile_options(-fno-math-errno)
add_compile_definitions(ABSL_DEFINE_UNQUALIFIED_STATUS_MACROS)
if(TENSIFT_SANITIZE)
  # Abseil's headers change its containers' layout when they see a sanitizer, and its prebuilt
  # libraries have not seen one.
  set(flags -O1 -g1 -fsanitize=${TENSIFT_SANITIZE} -fno-sanitize-recover=all -U__SANITIZE_ADDRESS__)
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${flags}>")
  add_link_options(-fsanitize=${TENSIFT_SANITIZE})
endif()
if(TENSIFT_FUZZ)
  # The prebuilt libraries have GCC's symbol names, and Clang has one more way to show a sanitizer.
  add_compile_options(-fsanitize=fuzzer-no-link -fclang-abi-compat=17 "-D__has_feature(x)=0"
                      -Wno-builtin-macro-redefined -Wno-pass-failed -Wno-unknown-warning-option)
endif()

if(TENSIFT_CUDA OR TENSIFT_PTX)
  set(CMAKE_CUDA_STANDARD 20)
  set(CMAKE_CUDA_EXTENSIONS OFF)
  # What a package holds: code for every card from Turing on, and PTX for those after Blackwell.
  set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 90-real 100-real 120 CACHE STRING "The GPUs' kinds")
  enable_language(CUDA)
  find_package(CUDAToolkit REQUIRED)
  # Device code shares the CPU's constexpr arithmetic, and must round as it does. Of a call that
  # only the host can make, nvcc merely warns (20011, 20014) and then drops the code around it.
  add_compile_options(
    "$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr;-fmad=false;--diag-error=20011,20014>")
endif()

find_package(absl CONFIG REQUIRED)
find_package(Threads REQUIRED)

# What `./dev build` and `./dev bench` build. Each program adds itself.
add_custom_target(programs)
add_custom_target(benchmarks)

add_subdirectory(core)
add_subdirectory(proto EXCLUDE_FROM_ALL)
add_subdirectory(kernels)
add_subdirectory(server)
add_subdirectory(client)
if(NOT TENSIFT_SANITIZE)
  add_subdirectory(packages)
endif()

enable_testing()
add_subdirectory(tests)
