// NumPy's notation over values, for the routines that are written in terms of simpler ones.
//
//   const Term gap = x - mean;
//   return Where(IsNan(x), 0, gap * gap);
//
// Each operation follows the rules of the step of its name, and so computes nothing until it must.
// A term may hold a refusal in place of a value. It then looks like a 0-d bool, and every term that
// is made from it holds the same refusal.
#pragma once

#include <concepts>
#include <cstdint>
#include <utility>

#include "server/ops/elementwise.h"

namespace tensift::ops {

class Term {
 public:
  // From a Value, a Scalar, a Formula or a Tensor, or a StatusOr of one.
  Term(Context& context, Argument argument) : context_(&context), argument_(std::move(argument)) {}
  Term(Context& context, Formula formula) : Term(context, Value(std::move(formula))) {}
  Term(Context& context, Tensor tensor) : Term(context, Value(std::move(tensor))) {}
  template <class T>
  Term(Context& context, absl::StatusOr<T> made)
      : Term(made.ok() ? Term(context, *std::move(made)) : Term(made.status())) {}
  // So that RETURN_IF_ERROR works in a function that returns a term.
  template <std::convertible_to<absl::Status> Refusal>
  Term(Refusal&& refusal) : argument_(absl::Status(std::forward<Refusal>(refusal))) {}

  // A weak number, which must meet a term that has a context.
  Term(std::signed_integral auto number) : argument_(Scalar(int64_t{number})) {}
  Term(std::same_as<double> auto number) : argument_(Scalar(number)) {}
  Term(std::same_as<bool> auto truth) : argument_(Scalar(truth)) {}

  const absl::Status& status() const { return argument_.status(); }
  // Not for a refusal, nor for a weak number.
  Context& context() const { return *context_; }

  DType dtype() const { return argument_.ok() ? DTypeOf(*argument_) : DType::kBool; }
  Kind kind() const { return KindOf(dtype()); }
  Shape shape() const;
  int rank() const { return static_cast<int>(shape().size()); }
  int64_t size() const { return ElementCount(shape()); }
  // Null unless it is a weak number.
  const Scalar* scalar() const {
    return argument_.ok() ? std::get_if<Scalar>(&*argument_) : nullptr;
  }

  // In these three, a weak number takes the dtype that it has alone.
  absl::StatusOr<Value> value() const;
  absl::StatusOr<Formula> formula() const;
  absl::StatusOr<Tensor> tensor() const;  // It may be another's buffer, and is never packed.

  // Waits to learn whether any element is true. A rehearsal guesses that none is.
  absl::StatusOr<bool> HasAny() const;

  Term As(Type type) const;
  Term As(DType dtype) const;  // A mask stays bits.
  // The same bits as another dtype of the same width.
  Term Reinterpreted(DType dtype) const;
  // As AsNumber gives it.
  Term Number() const;
  Term Part(int which) const;

  // These leave no filter.
  Term Computed() const;
  Term Sliced(const Slicing& slicing) const;
  Term Broadcast(ShapeSpan shape) const;
  Term Reshaped(const Shape& shape) const;
  Term Flat() const { return Reshaped({size()}); }
  // With one axis moved to another place, and the others in their order.
  Term Moved(int from, int to) const;
  // x[..., begin:end:step] for a positive step, with bounds that are in range.
  Term Last(int64_t begin, int64_t end, int64_t step = 1) const;

  // `use(context, value)` of the value, or else the refusal.
  template <class Use>
  Term Then(Use use) const {
    const absl::StatusOr<Value> own = value();
    return own.ok() ? Term(*context_, use(*context_, *own)) : Term(own.status());
  }

  friend Term Calculate(Function function, const Term& a, const Term& b);
  friend Term Compare(op::Compare::Op relation, const Term& a, const Term& b);
  friend Term Where(const Term& mask, const Term& a, const Term& b);

 private:
  // `use(context, a, b)` of the arguments, or else the first refusal.
  template <class Use>
  static Term Join(const Term& a, const Term& b, Use use);

  Context* context_ = nullptr;
  absl::StatusOr<Argument> argument_;
};

Term Calculate(Function function, const Term& a, const Term& b);
Term Compare(op::Compare::Op relation, const Term& a, const Term& b);
Term Where(const Term& mask, const Term& a, const Term& b);
inline Term Calculate(Function function, const Term& a) { return Calculate(function, a, a); }
Term IsNan(const Term& x);
Term IsFinite(const Term& x);

// NumPy's concatenate, for terms that are known to fit together.
Term Joined(absl::Span<const Term> parts, int axis, DType dtype);

// Counts from zero along one axis of `shape`. See Formula::RampOver.
Term RampAlong(Context& context, ShapeSpan shape, int axis);

// clang-format off
inline Term operator+(const Term& a, const Term& b) { return Calculate(Function::kAdd, a, b); }
inline Term operator-(const Term& a, const Term& b) { return Calculate(Function::kSubtract, a, b); }
inline Term operator*(const Term& a, const Term& b) { return Calculate(Function::kMultiply, a, b); }
inline Term operator/(const Term& a, const Term& b) { return Calculate(Function::kDivide, a, b); }
inline Term operator&(const Term& a, const Term& b) { return Calculate(Function::kBitwiseAnd, a, b); }
inline Term operator|(const Term& a, const Term& b) { return Calculate(Function::kBitwiseOr, a, b); }
inline Term operator^(const Term& a, const Term& b) { return Calculate(Function::kBitwiseXor, a, b); }
inline Term operator<<(const Term& a, const Term& b) { return Calculate(Function::kLeftShift, a, b); }
inline Term operator>>(const Term& a, const Term& b) { return Calculate(Function::kRightShift, a, b); }
inline Term operator~(const Term& a) { return Calculate(Function::kInvert, a); }
inline Term operator==(const Term& a, const Term& b) { return Compare(op::Compare::Op::kEqual, a, b); }
inline Term operator!=(const Term& a, const Term& b) { return Compare(op::Compare::Op::kNotEqual, a, b); }
inline Term operator<(const Term& a, const Term& b) { return Compare(op::Compare::Op::kLess, a, b); }
inline Term operator<=(const Term& a, const Term& b) { return Compare(op::Compare::Op::kLessEqual, a, b); }
inline Term operator>(const Term& a, const Term& b) { return b < a; }
inline Term operator>=(const Term& a, const Term& b) { return b <= a; }
// clang-format on

}  // namespace tensift::ops
