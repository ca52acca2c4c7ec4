find_package(GTest CONFIG REQUIRED)
include(GoogleTest)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
# Tests take longer to optimise than to run.
set(CMAKE_CXX_FLAGS_RELEASE "-O0 -DNDEBUG")

add_library(tensift_status_count OBJECT EXCLUDE_FROM_ALL status_count.cc)
target_link_libraries(tensift_status_count PRIVATE absl::status)

# tensift_test(NAME [THREADED] [PREFIX text] SOURCES file... LIBRARIES target...): one GoogleTest program.
# The prefix tells its tests from those of another program that links the same suite. Only THREADED
# programs run under ThreadSanitizer.
function(tensift_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "THREADED" "PREFIX" "SOURCES;LIBRARIES")
  add_executable(${name} ${test_SOURCES})
  target_link_libraries(${name} PRIVATE ${test_LIBRARIES} GTest::gmock_main)
  if(TENSIFT_SANITIZE STREQUAL thread AND NOT test_THREADED)
    set_target_properties(${name} PROPERTIES EXCLUDE_FROM_ALL ON)
    return()
  endif()
  if(TENSIFT_SANITIZE STREQUAL thread)
    target_link_libraries(${name} PRIVATE tensift_status_count)
  endif()
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
                       TEST_PREFIX "${test_PREFIX}")
endfunction()

if(TENSIFT_PTX)
  add_subdirectory(ptx)
endif()
add_subdirectory(core)
add_subdirectory(proto)
add_subdirectory(kernels)
add_subdirectory(server)
if(NOT TENSIFT_SANITIZE STREQUAL thread)
  add_subdirectory(fuzz)
endif()
if(NOT TENSIFT_SANITIZE)
  add_subdirectory(client)
  add_subdirectory(bench)
  add_subdirectory(languages)
endif()
if(TENSIFT_PTX AND NOT TENSIFT_SANITIZE)
  add_subdirectory(gpu_check)
endif()
