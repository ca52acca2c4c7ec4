tensift_test(disk_test THREADED SOURCES disk_test.cc LIBRARIES tensift_disk tensift_text)
target_compile_definitions(disk_test PRIVATE FORMAT_1_DIR="${CMAKE_CURRENT_SOURCE_DIR}/format1")
