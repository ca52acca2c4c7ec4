#include "proto/screen.h"

#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "tensift/v1/service.pb.h"
#include "tests/proto/messages.h"
#include "tests/refusal.h"

namespace tensift::proto {
namespace {

// gRPC hands a message over in pieces of any size.
template <class Message = v1::ExecuteRequest>
absl::StatusOr<int64_t> ScreenBytes(std::string_view bytes, const Limits& limits = {}) {
  google::protobuf::io::ArrayInputStream stream(bytes.data(), static_cast<int>(bytes.size()), 7);
  return Screen(stream, *Message::descriptor(), limits);
}

std::string Repeated(std::string_view bytes, int count) {
  std::string all;
  while (count-- > 0) all += bytes;
  return all;
}

TEST(Screen, AgreesWithTheParserOnDamagedRequests) {
  const std::string whole =
      FromText<v1::ExecuteRequest>(
          "inputs {key: 'x' value {dtype: DTYPE_INT8 shape: [2, 3] ints: [1, -9] floats: 2 "
          "data: 'ab'}} steps {getitem {x: 'x' index {slice {stop: 0}}}} "
          "steps {full {value {scalar {float_value: 2}}}} encoding: ENCODING_LISTS")
          .SerializeAsString();
  for (size_t at = 0; at <= whole.size(); ++at) {
    const std::string cut = whole.substr(0, at);
    EXPECT_EQ(ScreenBytes(cut).ok(), v1::ExecuteRequest().ParseFromString(cut)) << at;
  }
  // No byte has its high bit set, since text that is not UTF-8 is left to the parser.
  for (size_t at = 0; at < whole.size(); ++at) {
    for (int bit = 0; bit < 7; ++bit) {
      std::string bytes = whole;
      bytes[at] = static_cast<char>(bytes[at] ^ 1 << bit);
      if (!ScreenBytes(bytes).ok()) continue;
      v1::ExecuteRequest parsed;
      ASSERT_TRUE(parsed.ParseFromString(bytes)) << at << " " << bit;
      const size_t size = parsed.ByteSizeLong();
      parsed.DiscardUnknownFields();
      EXPECT_EQ(parsed.ByteSizeLong(), size) << at << " " << bit;
    }
  }
}

TEST(Screen, RefusesAnUnknownFieldAtAnyDepth) {
  EXPECT_THAT(ScreenBytes("\x78\x01"),
              IsRefused(Reason::kInvalidProgram, "tensift.v1.ExecuteRequest has no field 15"));
  EXPECT_THAT(ScreenBytes("\x12\x04\x12\x02\x78\x01"),
              IsRefused(Reason::kInvalidProgram, "tensift.v1.MaskedSelect has no field 15"));
}

TEST(Screen, RefusesWhatIsNotProtobuf) {
  const auto malformed = IsRefused(Reason::kInvalidProgram, "not valid protobuf");
  EXPECT_THAT(ScreenBytes("\x01\x01"), malformed) << "field zero";
  EXPECT_THAT(ScreenBytes("\x20\x01"), malformed) << "a number where text belongs";
  EXPECT_THAT(ScreenBytes("\x12\x02\x12\x09"), malformed) << "a message longer than its parent";
  EXPECT_THAT(ScreenBytes("\x12\xFF\xFF\xFF\xFF\x07"), malformed) << "a length of 2^31 - 1";
  EXPECT_THAT(ScreenBytes<v1::Tensor>("\x32\x01\x80"), malformed) << "part of an integer";
  EXPECT_THAT(ScreenBytes<v1::Tensor>("\x42\x01\x01"), malformed) << "part of a double";
  EXPECT_THAT(ScreenBytes<v1::Tensor>("\x41\x01\x02\x03\x04"), malformed) << "the same, unpacked";
  EXPECT_THAT(ScreenBytes<v1::Tensor>("\x45\x01\x02\x03\x04"), malformed) << "a float for a double";
  EXPECT_THAT(ScreenBytes("\x13\x14"), malformed) << "a group where a message belongs";
  EXPECT_THAT(ScreenBytes("\x22\xFF\xFF\xFF\xFF\x0F"), malformed) << "text of 2^32 - 1 bytes";
}

TEST(Screen, CountsListEntriesHoweverTheyAreSpelled) {
  const Limits limits{.max_list_elements = 3};
  const auto too_many = IsRefused(Reason::kLimitExceeded, "more than 3 entries");
  const auto screen = [&](std::string_view text) {
    return ScreenBytes<v1::Tensor>(FromText<v1::Tensor>(text).SerializeAsString(), limits);
  };
  EXPECT_THAT(screen("shape: [1, 1, 1, 3] ints: [1, 2, 300] data: 'bytes do not count'"), IsOk());
  EXPECT_THAT(screen("floats: [1, 2, 3, 4]"), too_many);
  EXPECT_THAT(screen("bools: [true, true] uints: [1, 2]"), too_many);
  EXPECT_THAT(ScreenBytes<v1::Tensor>(Repeated("\x30\x01", 4), limits), too_many);
}

TEST(Screen, RefusesAFloodOfTinyFields) {
  const auto flood = IsRefused(Reason::kLimitExceeded, "fields and axes");
  EXPECT_THAT(ScreenBytes(Repeated({"\x12\x00", 2}, 70'000)), flood);
  EXPECT_THAT(ScreenBytes<v1::Tensor>(Repeated("\x10\x01", 70'000)), flood);
}

TEST(Screen, ForeseesWhatParsingWillTake) {
  v1::ExecuteRequest steps;
  v1::ExecuteRequest inputs;
  v1::ExecuteRequest list;
  for (int i = 0; i < 1000; ++i) {
    steps.add_steps()->mutable_reshape_like();
    (*inputs.mutable_inputs())[absl::StrCat(i)];
    (*list.mutable_inputs())["x"].add_ints(0);
  }
  for (const v1::ExecuteRequest& request : {steps, inputs, list}) {
    EXPECT_GE(ScreenBytes(request.SerializeAsString()).value(), request.SpaceUsedLong());
  }
}

}  // namespace
}  // namespace tensift::proto
