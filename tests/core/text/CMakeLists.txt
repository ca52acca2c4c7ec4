tensift_test(text_test SOURCES literal_test.cc print_test.cc LIBRARIES tensift_text)
