// The fixture of the operation suite, which every back end runs.
#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <variant>

#include "core/program/program.h"
#include "gmock/gmock.h"
#include "kernels/stream.h"
#include "server/ops/rehearse.h"
#include "tests/refusal.h"

namespace tensift {

void PrintTo(const Tensor& tensor, std::ostream* out);

namespace ops {

using enum DType;
using enum Reason;
using Result = absl::StatusOr<Tensor>;

absl::StatusOr<Forecast> Foresee(Program program, const Holdings& holdings = {});

// As np.array(literal, dtype).
Tensor Array(std::string_view literal, std::optional<DType> dtype = {});
// 0, 1, 2 and so on, in this shape.
Tensor Range(const Shape& shape, DType dtype = kInt64);
// A 1-d tensor with exactly these bytes.
Tensor Raw(DType dtype, std::initializer_list<uint8_t> bytes);

// A tensor or a weak scalar. A literal stands for Array(literal).
struct Arg {
  Arg(Tensor tensor) : value(std::move(tensor)) {}
  Arg(const char* literal) : value(Array(literal)) {}
  Arg(Scalar scalar) : value(scalar) {}
  Arg(int integer) : value(Scalar(int64_t{integer})) {}
  Arg(double real) : value(Scalar(real)) {}

  std::variant<Tensor, Scalar> value;
};

// Matches a result with the same dtype, shape and bytes.
testing::Matcher<const Result&> Is(const Arg& expected);
testing::Matcher<const Result&> Is(const char* literal, DType dtype);

class OperationTest : public testing::Test {
 protected:
  void SetUp() override;

  // Adds an input to the next Run, and names it.
  Ref In(const Arg& tensor);
  Operand Value(const Arg& value);

  // Runs the operation on inputs that are shared, which must not change. Then again on inputs that
  // it may overwrite, with bools packed, which must give the same. Its rehearsal must agree too.
  Result Run(const Operation& operation);

  // Runs a program once, with its memory full of junk.
  absl::StatusOr<TensorMap> Execute(Program program);

 private:
  std::unique_ptr<kernels::Stream> stream_;
  TensorMap inputs_;
};

}  // namespace ops
}  // namespace tensift
