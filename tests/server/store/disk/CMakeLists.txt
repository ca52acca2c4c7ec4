tensift_test(disk_test SOURCES edit_test.cc import_test.cc LIBRARIES tensift_disk)
