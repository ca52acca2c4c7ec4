# Every back end's test program links this suite, and its own definition of backend.h.
add_library(tensift_kernel_suite OBJECT EXCLUDE_FROM_ALL
  bits_test.cc
  cases.cc
  kernel_test.cc
  move_test.cc
  reduce_test.cc
  sort_test.cc
  sum_test.cc
  tape_test.cc
  tapes.cc
)
target_link_libraries(tensift_kernel_suite PUBLIC tensift_kernels GTest::gtest)
# Their loops make and check every element of every case.
set_source_files_properties(cases.cc tapes.cc PROPERTIES COMPILE_OPTIONS -O2)

add_subdirectory(cpu)
add_subdirectory(cuda)
