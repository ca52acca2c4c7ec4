tensift_test(core_test
  SOURCES dtype_test.cc element_test.cc machine_test.cc shape_test.cc
  LIBRARIES tensift_core)

add_subdirectory(files)
add_subdirectory(language)
add_subdirectory(text)
