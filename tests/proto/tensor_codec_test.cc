#include "proto/tensor_codec.h"

#include "absl/strings/ascii.h"
#include "core/text/literal.h"
#include "tests/proto/messages.h"
#include "tests/refusal.h"
#include "tests/sample_tensors.h"

namespace tensift::proto {
namespace {

absl::StatusOr<Tensor> FromList(const v1::Tensor& message) {
  ASSIGN_OR_RETURN(Tensor tensor, DecodeHeader(message));
  ASSIGN_OR_RETURN(tensor.buffer, Heap().Allocate(tensor.buffer_size()));
  RETURN_IF_ERROR(DecodeList(message, tensor));
  return tensor;
}

absl::StatusOr<Tensor> FromList(std::string_view text) {
  return FromList(FromText<v1::Tensor>(text));
}

v1::Tensor ToList(const Tensor& tensor) {
  v1::Tensor message;
  EncodeHeader(tensor, message);
  EncodeList(tensor, message);
  return message;
}

TEST(TensorCodec, NumbersDtypesAsTheProtocolDoes) {
  EXPECT_EQ(v1::Dtype_MAX, kAllDTypes.size());
  for (DType dtype : kAllDTypes) {
    EXPECT_EQ(v1::Dtype_Name(Encode(dtype)), "DTYPE_" + absl::AsciiStrToUpper(Name(dtype)));
    EXPECT_EQ(DecodeDType(Encode(dtype)).value(), dtype);
  }
}

TEST(TensorCodec, KeepsAScalarsKindAndValue) {
  for (const Scalar& scalar : std::vector<Scalar>{false, int64_t{0}, INT64_MIN, UINT64_MAX, 0.0,
                                                  0.1, std::complex(0.0, -2.5)}) {
    v1::Scalar message;
    Encode(scalar, message);
    EXPECT_TRUE(Decode(message).value() == scalar) << FormatScalar(scalar);
  }
  EXPECT_THAT(Decode(v1::Scalar()), IsRefused(Reason::kInvalidProgram, "has no value"));
}

TEST(TensorCodec, CarriesEveryDtypeInLists) {
  for (DType dtype : kAllDTypes) {
    for (const char* literal : {"[[0, 1, 127], [3, 0, 5]]", "7", "[[], []]"}) {
      const Tensor tensor = ParseTensor(literal, dtype).value();
      EXPECT_EQ(Dump(FromList(ToList(tensor))), Dump(tensor));
    }
  }
  for (const char* literal : {"[-9007199254740993]", "[18446744073709551615]", "[1-2j, 3j]"}) {
    EXPECT_EQ(Dump(FromList(ToList(*ParseTensor(literal)))), Dump(ParseTensor(literal)));
  }
  const Tensor bools = NoiseTensor(DType::kBool, {3, 7});
  EXPECT_EQ(Dump(FromList(ToList(PackedCopy(bools)))), Dump(bools));
}

TEST(TensorCodec, ConvertsAListAsItDoesScalars) {
  EXPECT_EQ(Dump(FromList("dtype: DTYPE_COMPLEX64 shape: 2 ints: [1, 2]")),
            Dump(ParseTensor("[1, 2]", DType::kComplex64)));
  EXPECT_EQ(Dump(FromList("dtype: DTYPE_BOOL shape: 2 ints: [0, 256]")),
            Dump(ParseTensor("[False, True]")));
  EXPECT_THAT(FromList("dtype: DTYPE_UINT8 shape: 2 ints: [1, 256]"),
              IsRefused(Reason::kScalarOverflow, "element 1: the scalar 256 does not fit uint8"));
  EXPECT_THAT(FromList("dtype: DTYPE_INT32 floats: nan"),
              IsRefused(Reason::kInvalidValue, "element 0"));
}

TEST(TensorCodec, RefusesAHeaderThatDisagreesWithItself) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"dtype: DTYPE_INT32 shape: 2 data: '1234'", "int32 (2,) takes 8 bytes, but data has 4"},
      {"dtype: DTYPE_INT8 shape: 0 data: '1'", "takes 0 bytes, but data has 1"},
      {"dtype: DTYPE_BOOL shape: 9 bit_packed: true data: '1'", "bit-packed bool (9,) takes 2"},
      {"dtype: DTYPE_INT8 shape: 3 ints: [1, 2]", "takes 3 list entries, but the list has 2"},
      {"dtype: DTYPE_COMPLEX64 shape: 2 floats: [1, 2]", "4 list entries (two for each element)"},
      {"dtype: DTYPE_INT8 shape: 2 ints: 1 uints: 2", "only one of"},
      {"dtype: DTYPE_INT8 ints: 1 data: '1'", "only one of"},
      {"dtype: DTYPE_INT8 bit_packed: true", "only bool can be bit_packed, not int8"},
      {"dtype: DTYPE_BOOL bit_packed: true bools: true", "a list cannot be bit_packed"},
      {"dtype: DTYPE_INT8 shape: -1", "negative"},
      {"dtype: DTYPE_INT8 shape: [4294967296, 4294967296]", "overflows"},
  };
  for (const auto& [message, text] : cases) {
    EXPECT_THAT(FromList(message), IsRefused(Reason::kInvalidTensor, text));
  }
  EXPECT_THAT(FromList("ints: 1"), IsRefused(Reason::kWrongDtype, "the dtype is not set"));
  EXPECT_THAT(FromList("dtype: 99"), IsRefused(Reason::kWrongDtype, "there is no dtype 99"));
}

TEST(TensorCodec, SharedBytesKeepTheirBufferAlive) {
  const Tensor tensor = NoiseTensor(DType::kInt8, {4000});
  absl::Cord cord = ShareBytes(tensor.buffer.Part(1000, 2000));
  EXPECT_EQ(cord.Flatten().data(), tensor.buffer.data<char>(1000));
  EXPECT_EQ(tensor.buffer.handles(), 2);
  cord.Clear();
  EXPECT_EQ(tensor.buffer.handles(), 1);
}

}  // namespace
}  // namespace tensift::proto
