add_library(tensift_text
  float_text.cc address.cc literal.cc nearest.cc number.cc print.cc scanner.cc size.cc)
target_link_libraries(tensift_text PUBLIC tensift_core)
