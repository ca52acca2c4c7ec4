#include "proto/chunks.h"

#include "core/program/server_info.h"
#include "proto/tensor_codec.h"
#include "tests/proto/messages.h"
#include "tests/refusal.h"
#include "tests/sample_tensors.h"

namespace tensift::proto {
namespace {

class Chunks : public testing::Test {
 protected:
  // The buffer starts with every bit set.
  Tensor Expect(const std::string& name, const v1::Tensor& message, bool wanted = true) {
    Tensor tensor = DecodeHeader(message).value();
    if (wanted) {
      tensor.buffer = Heap().Allocate(tensor.buffer_size()).value();
      std::fill_n(tensor.buffer.data<uint8_t>(), tensor.buffer_size(), 0xFF);
    }
    EXPECT_THAT(assembler.Expect(name, message, tensor), IsOk());
    return tensor;
  }

  Tensor Expect(const std::string& name, std::string_view text, bool wanted = true) {
    return Expect(name, FromText<v1::Tensor>(text), wanted);
  }

  absl::Status Add(std::string_view name, std::string_view bytes) {
    v1::Chunk chunk;
    chunk.set_name(name);
    chunk.set_data(bytes);
    return assembler.Add(chunk);
  }

  Assembler assembler{"input"};
};

TEST_F(Chunks, CarryTensorsOfAnySize) {
  const TensorMap sent = {{"a", NoiseTensor(DType::kComplex128, {kChunkBytes / 16 + 1})},
                          {"b", NoiseTensor(DType::kInt8, {kChunkBytes})},
                          {"empty", NoiseTensor(DType::kInt8, {0, 3})},
                          {"mask", PackedCopy(NoiseTensor(DType::kBool, {70}))}};
  TensorMap received;
  for (const auto& [name, tensor] : sent) {
    v1::Tensor header;
    EncodeHeader(tensor, header);
    received[name] = Expect(name, header);
  }
  std::vector<size_t> sizes;
  for (Splitter splitter(sent); !splitter.done();) {
    v1::Chunk chunk;
    splitter.Next(chunk);
    sizes.push_back(chunk.data().size());
    EXPECT_THAT(assembler.Add(chunk), IsOk());
  }
  EXPECT_THAT(sizes, testing::ElementsAre(kChunkBytes, 16, kChunkBytes, 9));
  EXPECT_THAT(assembler.Finish(), IsOk());
  for (const auto& [name, tensor] : sent) {
    EXPECT_TRUE(BytesOf(received[name]) == BytesOf(tensor)) << name;
    EXPECT_EQ(received[name].buffer.handles(), 1);
  }
  EXPECT_TRUE(Splitter({{"shape only", Tensor{DType::kInt8, {3}}}}).done());
}

TEST_F(Chunks, MayAlternateBesideInlineElements) {
  const Tensor a = Expect("a", "dtype: DTYPE_INT16 shape: 2");
  const Tensor b = Expect("b", "dtype: DTYPE_INT8 shape: 1");
  const Tensor bytes = Expect("bytes", "dtype: DTYPE_INT8 shape: 2 data: 'xy'");
  const Tensor list = Expect("list", "dtype: DTYPE_INT8 shape: 2 ints: [65, 66]");
  for (const auto& status : {Add("a", "12"), Add("b", "z"), Add("a", ""), Add("a", "34")}) {
    EXPECT_THAT(status, IsOk());
  }
  EXPECT_THAT(assembler.Finish(), IsOk());
  EXPECT_EQ(absl::StrCat(BytesOf(a), BytesOf(b), BytesOf(bytes), BytesOf(list)), "1234zxyAB");
}

TEST_F(Chunks, LeaveNoSpareBitSet) {
  const Tensor whole = Expect("a", R"(dtype: DTYPE_BOOL shape: 3 bit_packed: true data: '\xFF')");
  const Tensor cut = Expect("b", "dtype: DTYPE_BOOL shape: 16 bit_packed: true");
  EXPECT_THAT(Add("b", "\xFF"), IsOk());
  EXPECT_THAT(Add("b", "\xFF"), IsOk());
  EXPECT_EQ(*whole.buffer.data<uint64_t>(), 0b111);
  EXPECT_EQ(*cut.buffer.data<uint64_t>(), 0xFFFF);
}

TEST_F(Chunks, AreRefusedIfTooManyTooFewOrAstray) {
  const auto invalid = [](const char* text) { return IsRefused(Reason::kInvalidTensor, text); };
  Expect("x", "dtype: DTYPE_INT16 shape: 2");
  Expect("list", "dtype: DTYPE_INT8 ints: 1");
  EXPECT_THAT(Add("y", "12"), invalid("a chunk names \"y\", which is no input"));
  EXPECT_THAT(Add("x", "123"), invalid("a chunk of 3 bytes does not hold whole int16 elements"));
  EXPECT_THAT(Add("x", "12"), IsOk());
  EXPECT_THAT(Add("x", "3456"), invalid("takes 4 bytes, but a chunk brings the total to 6"));
  EXPECT_THAT(Add("list", "1"), invalid("input \"list\": int8 () takes 1 bytes"));
  EXPECT_THAT(assembler.Finish(),
              invalid("input \"x\": int16 (2,) takes 4 bytes, but the stream ended after 2"));
}

TEST_F(Chunks, ThatAreNotWantedComeAllOrNotAtAll) {
  for (const std::string_view sent : {"", "1", "12"}) {
    Expect("like", "dtype: DTYPE_INT8 shape: 2", /*wanted=*/false);
    Expect("list", "dtype: DTYPE_INT8 ints: 1", /*wanted=*/false);
    EXPECT_THAT(Add("like", sent), IsOk());
    EXPECT_EQ(assembler.Finish().ok(), sent.size() != 1);
  }
}

v1::Chunk PartOf(int64_t bytes, char fill) {
  v1::Chunk part;
  part.set_name("x");
  part.set_data(std::string(bytes, fill));
  return part;
}

TEST(AssemblerTest, PartsBringWhatChunksDoNot) {
  const Tensor x = *Tensor::Allocate(DType::kUInt8, {3 * kMiB + 5});
  const auto finish = [&](int64_t by_chunks, std::initializer_list<int64_t> parts) {
    Assembler assembler("input");
    EXPECT_THAT(assembler.Expect("x", {}, x), IsOk());
    for (const int64_t at : parts) {
      EXPECT_THAT(assembler.Place(PartOf(at == 3 ? 5 : kMiB, 'p'), at * kMiB), IsOk());
    }
    EXPECT_THAT(assembler.Add(PartOf(by_chunks, 'c')), IsOk());
    return assembler.Finish();
  };
  EXPECT_THAT(finish(0, {3, 2, 0, 1, 2}), IsOk());
  EXPECT_THAT(finish(kMiB + 1, {3, 1, 2}), IsOk());
  EXPECT_EQ(std::ranges::count(x.elements<char>(), 'p'), 2 * kMiB + 4);
  EXPECT_THAT(finish(kMiB - 1, {3, 1, 2}), IsRefused(Reason::kInvalidTensor, "the stream ended"));
  EXPECT_THAT(finish(kMiB, {1, 2, 2}), IsRefused(Reason::kInvalidTensor, "the stream ended"));
}

TEST(AssemblerTest, APartCoversWholeMiBOfItsTensor) {
  Assembler assembler("input");
  ASSERT_THAT(assembler.Expect("x", {}, *Tensor::Allocate(DType::kUInt8, {2 * kMiB})), IsOk());
  for (const int64_t offset : {-kMiB, int64_t{1}, 2 * kMiB, INT64_MAX - kMiB + 1}) {
    EXPECT_THAT(assembler.Place(PartOf(kMiB, 0), offset), IsRefused(Reason::kInvalidTensor, "MiB"));
  }
  EXPECT_THAT(assembler.Place(PartOf(1, 0), 0), IsRefused(Reason::kInvalidTensor, "whole MiB"));
}

}  // namespace
}  // namespace tensift::proto
