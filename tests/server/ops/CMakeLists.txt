# Every back end's test program links this suite, and its own definition of kernels/backend.h.
add_library(tensift_operation_suite OBJECT EXCLUDE_FROM_ALL
  assign_test.cc
  elementwise_test.cc
  indexing_test.cc
  operation_test.cc
  program_test.cc
  random_test.cc
  reshape_test.cc
  routines_test.cc
  select_test.cc
)
target_link_libraries(tensift_operation_suite PUBLIC
  tensift_cpu tensift_expression tensift_ops tensift_text GTest::gmock)

# How the suite runs a program, unless it is sent to a server.
add_library(tensift_operations_on_stream OBJECT on_stream.cc)
target_link_libraries(tensift_operations_on_stream PUBLIC tensift_ops GTest::gmock)

tensift_test(cpu_operations_test PREFIX cpu. SOURCES cost_test.cc
  LIBRARIES tensift_expression
            tensift_operation_suite tensift_operations_on_stream tensift_cpu_test_backend)
