#include "tests/server/ops/operation_test.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/text/literal.h"
#include "core/text/print.h"

namespace tensift {

void PrintTo(const Tensor& tensor, std::ostream* out) {
  *out << Describe(tensor);
  if (tensor.has_elements()) *out << " " << FormatTensor(tensor);
}

namespace ops {
namespace {

absl::Span<const std::byte> BytesOf(const Tensor& tensor) {
  return {tensor.buffer.data(), static_cast<size_t>(tensor.byte_size())};
}

bool Same(const Tensor& a, const Tensor& b) {
  return a.dtype == b.dtype && a.shape == b.shape && BytesOf(a) == BytesOf(b);
}

Tensor Clone(const Tensor& x) { return *Tensor::FromBytes(x.dtype, x.shape, BytesOf(x)); }

// Packed if it holds only zeros and ones, since packing would change any other byte.
Tensor PackedClone(const Tensor& x) {
  const auto is_bit = [](std::byte byte) { return byte <= std::byte{1}; };
  if (x.dtype != kBool || !std::ranges::all_of(BytesOf(x), is_bit)) return Clone(x);
  Tensor packed{.shape = x.shape, .bit_packed = true};
  packed.buffer = *Heap().Allocate(packed.buffer_size());
  std::memset(packed.buffer.data(), 0, packed.buffer_size());
  for (int64_t i = 0; i < x.size(); ++i) *packed.buffer.data(i / 8) |= BytesOf(x)[i] << i % 8;
  return packed;
}

Result ResultOf(const absl::StatusOr<TensorMap>& outputs) {
  if (!outputs.ok()) return outputs.status();
  return outputs->begin()->second;
}

MATCHER_P(HoldsTensor, expected, "is " + testing::PrintToString(expected)) {
  return arg.ok() && Same(*arg, expected);
}

}  // namespace

absl::StatusOr<Forecast> Foresee(Program program, const Holdings& holdings) {
  ASSIGN_OR_RETURN(const Plan plan, Plan::Of(std::move(program)));
  return Rehearse(plan, holdings, [](int64_t bytes) { return bytes; });
}

Tensor Array(std::string_view literal, std::optional<DType> dtype) {
  return ParseTensor(literal, dtype).value();
}

Tensor Range(const Shape& shape, DType dtype) {
  const Tensor range = Tensor::Allocate(dtype, shape).value();
  for (int64_t i = 0; i < range.size(); ++i) {
    EXPECT_THAT(StoreScalar(i, dtype, range.buffer.data(i * Width(dtype))), IsOk());
  }
  return range;
}

Tensor Raw(DType dtype, std::initializer_list<uint8_t> bytes) {
  return Tensor::FromBytes(dtype, {std::ssize(bytes) / Width(dtype)},
                           {reinterpret_cast<const std::byte*>(bytes.begin()), bytes.size()})
      .value();
}

testing::Matcher<const Result&> Is(const Arg& expected) {
  return HoldsTensor(std::get<Tensor>(expected.value));
}

testing::Matcher<const Result&> Is(const char* literal, DType dtype) {
  return Is(Array(literal, dtype));
}

Ref OperationTest::In(const Arg& tensor) {
  const std::string name = absl::StrCat("input", inputs_.size());
  inputs_[name] = std::get<Tensor>(tensor.value);
  return {name};
}

Operand OperationTest::Value(const Arg& value) {
  if (const auto* scalar = std::get_if<Scalar>(&value.value)) return *scalar;
  return In(value);
}

Result OperationTest::Run(const Operation& operation) {
  const Program program{std::exchange(inputs_, {}), {{operation}}};
  TensorMap before;
  Program owning{.steps = program.steps};
  for (const auto& [name, input] : program.inputs) {
    before[name] = Clone(input);
    owning.inputs[name] = PackedClone(input);
  }
  const Result result = ResultOf(Execute(program));
  for (const auto& [name, input] : program.inputs) EXPECT_TRUE(Same(input, before[name])) << name;

  const Result again = ResultOf(Execute(std::move(owning)));
  EXPECT_EQ(again.status(), result.status());
  if (result.ok()) EXPECT_THAT(again, Is(*result));

  const absl::Status rehearsed = Foresee(program).status();
  if (!rehearsed.ok()) EXPECT_EQ(rehearsed, result.status());
  return result;
}

}  // namespace ops
}  // namespace tensift
