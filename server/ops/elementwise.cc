#include "server/ops/elementwise.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "server/ops/dense.h"

namespace tensift::ops {
namespace {

using Operands = std::initializer_list<Value>;

bool HasFilter(const Value& value, const Filter& filter) {
  const std::optional<Filter>& own = value.state().filter;
  return own && own->Matches(filter.cover, filter.mask.bits) &&
         own->mask.trues == filter.mask.trues;
}

// A filter that the result can keep: each operand has it, or is the same at each true element.
std::optional<Filter> CommonFilter(Operands operands, const Shape& shape) {
  for (const Value& candidate : operands) {
    const std::optional<Filter>& filter = candidate.state().filter;
    if (!filter || candidate.shape() != shape) continue;
    const auto goes_along = [&](const Value& operand) {
      return HasFilter(operand, *filter) || filter->cover.IsSameForEach(operand.shape());
    };
    if (std::ranges::all_of(operands, goes_along)) return filter;
  }
  return std::nullopt;
}

absl::StatusOr<Formula> OperandFormula(Context& context, const Value& operand, const Shape& shape,
                                       const std::optional<Filter>& filter) {
  if (!filter) return Broadcast(context, operand, shape);
  if (HasFilter(operand, *filter)) return operand.state().formula;
  return Repeated(context, operand, filter->cover.Spread(operand.shape()));
}

}  // namespace

ShapeSpan ShapeOf(const Argument& argument) {
  const auto* value = std::get_if<Value>(&argument);
  return value ? value->shape() : ShapeSpan();
}

DType DTypeOf(const Argument& argument) {
  const auto* value = std::get_if<Value>(&argument);
  return value ? value->dtype() : DefaultDType(std::get<Scalar>(argument));
}

DType CommonDType(const Argument& a, const Argument& b) {
  if (const auto* scalar = std::get_if<Scalar>(&b)) return Promote(DTypeOf(a), *scalar);
  if (const auto* scalar = std::get_if<Scalar>(&a)) return Promote(DTypeOf(b), *scalar);
  return Promote(DTypeOf(a), DTypeOf(b));
}

absl::Status CheckArity(int arity, const std::optional<Operand>& b) {
  if ((arity == 2) == b.has_value()) return absl::OkStatus();
  return Error(Reason::kInvalidProgram, b ? "this op takes no b" : "this op needs b");
}

absl::StatusOr<Value> Apply(Context& context, const kernels::Action& action, Type type,
                            Operands operands) {
  Shape shape;
  for (const Value& operand : operands) shape = *BroadcastShapes(shape, operand.shape());
  if (ElementCount(shape) == 0) return Value(Tensor{type.dtype, shape, {}, type.is_bit});

  // Each turn but the last makes the longest operand dense.
  while (true) {
    std::optional<Filter> filter = CommonFilter(operands, shape);
    std::vector<Formula> formulas;
    for (const Value& operand : operands) {
      ASSIGN_OR_RETURN(Formula formula, OperandFormula(context, operand, shape, filter));
      formulas.push_back(std::move(formula));
    }
    if (Formula result = Formula::Apply(action, type, formulas); result.fits()) {
      return Value({std::move(result), std::move(filter)});
    }
    const auto length = [](const Formula& formula) { return formula.tape().size(); };
    const auto longest = std::ranges::max_element(formulas, {}, length) - formulas.begin();
    formulas.clear();
    RETURN_IF_ERROR(Dense(context, operands.begin()[longest]).status());
  }
}

absl::StatusOr<Value> As(Context& context, Argument argument, Type type) {
  if (const auto* scalar = std::get_if<Scalar>(&argument)) {
    ASSIGN_OR_RETURN(Formula constant, Formula::Of(*scalar, type));
    return Value(std::move(constant));
  }
  Value value = std::get<Value>(std::move(argument));
  if (value.type().is_bit && type.dtype != DType::kBool) {
    ASSIGN_OR_RETURN(value, Apply(context, kernels::Cast{}, {DType::kBool}, {value}));
  }
  if (value.type() == type) return value;
  return Apply(context, kernels::Cast{}, type, {value});
}

absl::StatusOr<Value> AsNumber(Context& context, Argument argument, DType dtype) {
  // A scalar is rounded to the dtype first. Any value that promotes to it is exact in it.
  if (std::holds_alternative<Scalar>(argument)) {
    ASSIGN_OR_RETURN(argument, As(context, std::move(argument), {dtype}));
  }
  if (dtype == DType::kBool) dtype = DType::kUInt8;
  if (KindOf(dtype) == Kind::kFloat) dtype = Promote(dtype, DType::kFloat32);
  return As(context, std::move(argument), {dtype});
}

absl::StatusOr<Formula> Repeated(Context& context, const Value& value, const Slicing& slicing) {
  const Formula& formula = value.state().formula;
  const bool computes = !formula.is_plain() && formula.read_count() > 0;
  if (computes && ElementCount(slicing.shape()) > value.size()) {
    RETURN_IF_ERROR(Dense(context, value).status());
  }
  return Sliced(context, value, slicing);
}

absl::StatusOr<Formula> Broadcast(Context& context, const Value& value, ShapeSpan shape) {
  if (ShapeSpan(value.shape()) == shape) return FormulaOf(context, value);
  return Repeated(context, value, Slicing::Broadcast(value.shape(), shape));
}

absl::StatusOr<Tensor> DenseAs(Context& context, Argument argument, Type type) {
  ASSIGN_OR_RETURN(const Value value, As(context, std::move(argument), type));
  return Dense(context, value);
}

absl::StatusOr<Scalar> ReadScalar(Context& context, const Value& value, Decides decides) {
  const Kind kind = KindOf(value.dtype());
  const DType wide = kind >= Kind::kFloat      ? DType::kFloat64
                     : kind == Kind::kUnsigned ? DType::kUInt64
                                               : DType::kInt64;
  ASSIGN_OR_RETURN(const Tensor element, DenseAs(context, value, {wide}));
  ASSIGN_OR_RETURN(const int64_t bits, context.Read(element.buffer.data<int64_t>(), 0, decides));
  return LoadScalar(wide, &bits);
}

absl::StatusOr<Value> PartOf(Context& context, const Value& value, int which) {
  ASSIGN_OR_RETURN(Formula view, FormulaOf(context, value));
  if (!view.is_view()) {
    ASSIGN_OR_RETURN(Tensor dense, Dense(context, value));
    view = Formula(std::move(dense));
  }
  Layout layout = view.layout();
  layout.offset = 2 * layout.offset + which;
  for (Axis& axis : layout.axes) axis.stride *= 2;
  return Value(Formula({PartDType(value.dtype())}, view.buffer(), std::move(layout)));
}

}  // namespace tensift::ops
