tensift_test(tensor_test
  SOURCES element_test.cc machine_test.cc shape_test.cc
  LIBRARIES tensift_tensor)

add_subdirectory(files)
add_subdirectory(text)
