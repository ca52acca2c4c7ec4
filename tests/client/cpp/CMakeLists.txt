tensift_test(client_test
  SOURCES expression_test.cc parse_test.cc spelling.cc transfer_test.cc
  LIBRARIES tensift_client)
