add_library(tensift_text literal.cc number.cc scanner.cc)
target_link_libraries(tensift_text PUBLIC tensift_tensor)
