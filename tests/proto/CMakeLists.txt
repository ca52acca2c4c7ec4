tensift_test(proto_test
  SOURCES chunks_test.cc screen_test.cc service_codec_test.cc step_codec_test.cc tensor_codec_test.cc
  LIBRARIES tensift_proto tensift_text)
# Most of each file's build time is the headers that they share.
set_target_properties(proto_test PROPERTIES UNITY_BUILD ON)
