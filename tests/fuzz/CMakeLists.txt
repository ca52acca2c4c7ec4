add_library(tensift_fuzz_targets chunks.cc files.cc request.cc roll.cc text.cc)
target_link_libraries(tensift_fuzz_targets PUBLIC tensift_expression tensift_proto tensift_runtime)
target_compile_definitions(tensift_fuzz_targets PRIVATE
  TENSIFT_SAVED_FILES="${PROJECT_SOURCE_DIR}/tests/server/durable/format1")

# Every build compiles the entry points, and only Clang has the library that calls them.
add_library(tensift_fuzz_entry OBJECT fuzzer.cc)
target_link_libraries(tensift_fuzz_entry PUBLIC tensift_fuzz_targets)
if(TENSIFT_FUZZ)
  # The harness's own branches are no coverage.
  target_compile_options(tensift_fuzz_targets PRIVATE -fno-sanitize=fuzzer-no-link)
  add_executable(fuzzer)
  target_link_libraries(fuzzer PRIVATE tensift_fuzz_entry tensift_fuzz_targets tensift_no_gpu)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
endif()

tensift_test(replay_test SOURCES replay_test.cc LIBRARIES tensift_fuzz_targets tensift_no_gpu)
if(TENSIFT_PTX)
  tensift_test(ptx_replay_test PREFIX ptx. SOURCES ptx_replay_test.cc
    LIBRARIES tensift_fuzz_targets tensift_ptx_gpu)
endif()
