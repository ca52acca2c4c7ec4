#include "proto/service_codec.h"

#include "core/text/literal.h"
#include "proto/resident_codec.h"
#include "tests/proto/messages.h"
#include "tests/refusal.h"
#include "tests/sample_tensors.h"

namespace tensift::proto {
namespace {

using namespace std::chrono_literals;

absl::StatusOr<Program> DecodeRequest(std::string_view text, const Limits& limits = {},
                                      Elements elements = Elements::kInMessage) {
  return Decode(FromText<v1::ExecuteRequest>(text), elements, limits);
}

TEST(ServiceCodec, CarriesAProgram) {
  Program program{.inputs = {{"x", *ParseTensor("[65, 66]", DType::kInt8)}},
                  .steps = {{op::Nonzero{{"x"}}}},
                  .outputs = {{"result"}, {"x", true}},
                  .device = "cuda:1",
                  .encoding = Encoding::kPackedBools,
                  .name_space = "team"};
  auto expected = FromText<v1::ExecuteRequest>(
      "inputs {key: 'x' value {dtype: DTYPE_INT8 shape: 2 data: 'AB'}} steps {nonzero {x: 'x'}} "
      "outputs: [{name: 'result'}, {name: 'x' shape_only: true}] device: 'cuda:1' "
      "encoding: ENCODING_PACKED_BOOLS namespace: 'team'");
  v1::ExecuteRequest whole;
  Encode(program, Elements::kInMessage, whole);
  EXPECT_EQ(ToText(whole), ToText(expected));

  const Program decoded = Decode(whole, Elements::kInMessage, {}).value();
  EXPECT_FALSE(decoded.inputs.at("x").has_elements());
  expected.mutable_inputs()->at("x").clear_data();
  for (const Program& either : {program, decoded}) {
    v1::ExecuteRequest header;
    Encode(either, Elements::kInChunks, header);
    EXPECT_EQ(ToText(header), ToText(expected));
  }
}

TEST(ServiceCodec, GivesAProgramItsDefaults) {
  EXPECT_EQ(DecodeRequest("")->name_space, "default");
  EXPECT_EQ(DecodeRequest("")->encoding, Encoding::kBytes);
  EXPECT_EQ(DecodeRequest("encoding: ENCODING_LISTS")->encoding, Encoding::kLists);
}

TEST(ServiceCodec, AsksOfAnInputOnlyWhatIsUsed) {
  const std::string shape = "inputs {key: 'x' value {shape: 3}} ";
  const std::string header = "inputs {key: 'x' value {dtype: DTYPE_INT16 shape: 3}} ";
  const std::string read = "steps {nonzero {x: 'x'}}";
  const std::string describe = "outputs {name: 'x' shape_only: true}";
  EXPECT_THAT(DecodeRequest(shape + "steps {reshape_like {x: 'y' like: 'x'}}"), IsOk());
  EXPECT_THAT(DecodeRequest(shape + read),
              IsRefused(Reason::kWrongDtype, "input \"x\": the dtype"));
  EXPECT_THAT(DecodeRequest(shape + describe), IsRefused(Reason::kWrongDtype, "is not set"));
  EXPECT_THAT(DecodeRequest(header + describe), IsOk());
  EXPECT_THAT(DecodeRequest(header + read, {}, Elements::kInChunks), IsOk());
  EXPECT_THAT(
      DecodeRequest(header + read),
      IsRefused(Reason::kInvalidTensor, "int16 (3,) takes 6 bytes, but it has no elements"));
  EXPECT_THAT(DecodeRequest("inputs {key: 'x' value {dtype: DTYPE_INT16 shape: 0}} " + read),
              IsOk());
}

TEST(ServiceCodec, RefusesABadOrOversizedProgram) {
  EXPECT_THAT(DecodeRequest("steps: [{nonzero {x: 'x'}}, {}]"),
              IsRefused(Reason::kInvalidProgram, "step 1: it holds no operation"));
  EXPECT_THAT(DecodeRequest("encoding: 9"), IsRefused(Reason::kInvalidProgram, "no encoding 9"));
  const Limits limits{.max_steps = 1, .max_operands = 1, .max_name_bytes = 2};
  EXPECT_THAT(DecodeRequest("inputs {key: 'ab'} steps {load {}} outputs {name: 'cd'}", limits),
              IsOk());
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"steps: [{}, {}]", "2 steps; the limit is 1"},
      {"inputs: [{key: 'a'}, {key: 'b'}]", "2 inputs"},
      {"outputs: [{}, {}]", "2 outputs"},
      {"inputs {key: 'abc'}", "the name \"abc\" has 3 bytes; the limit is 2"},
      {"steps {name: 'abc'}", "the name \"abc\""},
  };
  for (const auto& [request, text] : cases) {
    EXPECT_THAT(DecodeRequest(request, limits), IsRefused(Reason::kLimitExceeded, text));
  }
}

TEST(ServiceCodec, CarriesAReply) {
  const Reply reply{{{"a", *ParseTensor("[65]", DType::kInt8)}, {"shape", {DType::kInt8, {9}}}},
                    {"cpu", 1ns, 2ns, 3},
                    {{"t", 4, DType::kFloat32, {5}, "cuda:0", 20, 0ms, 6}, {"u"}}};
  const auto expected = [](std::string_view elements) {
    return ToText(FromText<v1::ExecuteResponse>(absl::StrCat(
        "outputs {key: 'a' value {dtype: DTYPE_INT8 shape: 1 ", elements,
        "}} outputs {key: 'shape' value {dtype: DTYPE_INT8 shape: 9}} "
        "stats {device: 'cpu' queue_nanos: 1 compute_nanos: 2 peak_bytes: 3} "
        "residents {name: 't' version: 4 dtype: DTYPE_FLOAT32 shape: 5 device: 'cuda:0' "
        "size_bytes: 20 ttl_millis: 0 saved_version: 6} residents {name: 'u' dtype: DTYPE_BOOL}")));
  };
  v1::ExecuteResponse bytes;
  v1::ExecuteResponse lists;
  v1::ExecuteResponse header;
  EXPECT_THAT(Encode(reply, Encoding::kBytes, bytes), IsOk());
  EXPECT_THAT(Encode(reply, Encoding::kLists, lists), IsOk());
  EncodeHeader(Decode(bytes).value(), header);
  EXPECT_EQ(ToText(bytes), expected("data: 'A'"));
  EXPECT_EQ(ToText(lists), expected("ints: 65"));
  EXPECT_EQ(ToText(header), expected(""));
}

TEST(ServiceCodec, KeepsAReplyWithinOneMessage) {
  const Tensor noise = NoiseTensor(DType::kInt64, {kMaxMessageBytes / 8});
  const auto encode = [&](DType dtype, int64_t size, Encoding encoding) {
    v1::ExecuteResponse message;
    return Encode(Reply{{{"x", {dtype, {size}, noise.buffer}}}}, encoding, message);
  };
  const auto too_large = [](const char* text) { return IsRefused(Reason::kReplyTooLarge, text); };
  EXPECT_THAT(encode(DType::kInt8, kMaxMessageBytes - 100, Encoding::kBytes), IsOk());
  EXPECT_THAT(encode(DType::kInt8, kMaxMessageBytes, Encoding::kBytes), too_large("ExecuteStream"));
  EXPECT_THAT(encode(DType::kFloat16, 1 << 20, Encoding::kLists), too_large("least 8388608 bytes"));
  EXPECT_THAT(encode(DType::kInt64, 500'000, Encoding::kLists),
              too_large("without ENCODING_LISTS"));
}

TEST(ServiceCodec, CarriesServerInfo) {
  const ServerInfo info{"1.2", "AVX2", {{"cpu", "a", 1, 2, 3, 9, 10, "b"}}, {4, 5, 6, 7, 8}};
  const auto expected = FromText<v1::GetServerInfoResponse>(
      "version: '1.2' simd_target: 'AVX2' devices {name: 'cpu' description: 'a' workers: 1 "
      "memory_limit_bytes: 2 memory_used_bytes: 3 store_limit_bytes: 9 store_used_bytes: 10 "
      "fault: 'b'} limits {max_message_bytes: 4 max_steps: 5 max_operands: 6 max_name_bytes: 7 "
      "max_list_elements: 8}");
  for (const ServerInfo& either : {info, Decode(expected)}) {
    v1::GetServerInfoResponse message;
    Encode(either, message);
    EXPECT_EQ(ToText(message), ToText(expected));
  }
}

TEST(ResidentCodec, RefusesWhatNoTensorCanBe) {
  EXPECT_THAT(Decode(v1::Resident()), IsRefused(Reason::kWrongDtype, "not set"));
  EXPECT_THAT(Decode(FromText<v1::Resident>("dtype: DTYPE_BOOL shape: [4294967296, 4294967296]")),
              IsRefused(Reason::kInvalidTensor, "overflows"));
}

}  // namespace
}  // namespace tensift::proto
