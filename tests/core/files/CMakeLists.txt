tensift_test(files_test SOURCES files_test.cc LIBRARIES tensift_files tensift_text)

if(NOT TENSIFT_SANITIZE)
  add_executable(file_driver file_driver.cc)
  target_link_libraries(file_driver PRIVATE tensift_files tensift_text)
endif()
