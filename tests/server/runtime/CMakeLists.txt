tensift_test(runtime_test THREADED
  SOURCES
    ../store/locks_test.cc
    append_test.cc
    budget_test.cc
    engine_test.cc
    kept_test.cc
    lobby_test.cc
    memory_test.cc
    patches_test.cc
    residents_test.cc
    shared_memory_test.cc
    snapshot_test.cc
    workers_test.cc
  LIBRARIES tensift_runtime tensift_expression)

if(TENSIFT_PTX)
  tensift_test(gpu_workers_test THREADED SOURCES gpu_workers_test.cc
    LIBRARIES tensift_runtime tensift_gpu_double)
endif()
