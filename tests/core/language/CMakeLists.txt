tensift_test(language_test
  SOURCES compile_test.cc expression_test.cc parse_test.cc spelling.cc
  LIBRARIES tensift_expression)
