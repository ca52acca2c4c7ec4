tensift_test(proto_test
  SOURCES chunks_test.cc screen_test.cc service_codec_test.cc step_codec_test.cc tensor_codec_test.cc
  LIBRARIES tensift_proto tensift_text)
