tensift_test(durable_test THREADED
  SOURCES
    damage_test.cc
    folder_test.cc
    power_cut_test.cc
    simulated_disk.cc
    slow_disk_test.cc
  LIBRARIES tensift_runtime tensift_expression)
target_compile_definitions(durable_test PRIVATE FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}")
