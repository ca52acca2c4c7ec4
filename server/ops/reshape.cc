// The operations that change or read a shape.

#include <algorithm>
#include <optional>
#include <string_view>

#include "server/ops/axes.h"
#include "server/ops/dense.h"
#include "server/ops/lower.h"

namespace tensift::ops {
namespace {

struct AxisRange {
  int begin;
  int end;
};

absl::StatusOr<AxisRange> ResolveRange(std::optional<int64_t> begin, std::optional<int64_t> end,
                                       int rank, std::string_view side, std::string_view operand) {
  AxisRange range{};
  ASSIGN_OR_RETURN(range.begin,
                   ResolveBound(begin.value_or(0), rank, absl::StrCat(side, "_begin"), operand));
  ASSIGN_OR_RETURN(range.end,
                   ResolveBound(end.value_or(rank), rank, absl::StrCat(side, "_end"), operand));
  if (range.begin > range.end) {
    return Error(Reason::kInvalidAxis, side, "_begin is axis ", range.begin, " of ", operand,
                 ", which comes after ", side, "_end, axis ", range.end);
  }
  return range;
}

}  // namespace

absl::StatusOr<Value> Lower(const op::ReshapeLike& op, Scope& scope, Context& context) {
  const Value x = scope.Take(op.x);
  const Shape& like = scope.ShapeOf(op.like);
  ASSIGN_OR_RETURN(const AxisRange lhs,
                   ResolveRange(op.lhs_begin, op.lhs_end, x.rank(), "lhs", "x"));
  ASSIGN_OR_RETURN(const AxisRange rhs, ResolveRange(op.rhs_begin, op.rhs_end,
                                                     static_cast<int>(like.size()), "rhs", "like"));
  const ShapeSpan own = x.shape();
  const Shape shape =
      Concat(own.first(lhs.begin), ShapeSpan(like).first(rhs.end).subspan(rhs.begin),
             own.subspan(lhs.end));
  RETURN_IF_ERROR(CheckShape(shape));
  if (ElementCount(shape) != x.size()) {
    return Error(Reason::kShapeMismatch, "x shape ", FormatShape(x.shape()), " has ", x.size(),
                 " elements, but like shape ", FormatShape(like), " makes it ", FormatShape(shape),
                 ", which has ", ElementCount(shape));
  }
  return Reshaped(context, x, shape);
}

absl::StatusOr<Value> Lower(const op::Reshape& op, Scope& scope, Context& context) {
  const Value x = scope.Take(op.x);
  if (std::ranges::count(op.shape, -1) > 1) {
    return Error(Reason::kInvalidValue, "shape ", FormatShape(op.shape), " has more than one -1");
  }
  Shape shape = op.shape;
  auto* const unknown = std::ranges::find(shape, -1);
  if (unknown != shape.end()) *unknown = 1;
  RETURN_IF_ERROR(CheckShape(shape));
  const int64_t known = ElementCount(shape);
  if (unknown == shape.end() ? known != x.size() : known == 0 || x.size() % known != 0) {
    return Error(Reason::kShapeMismatch, "x shape ", FormatShape(x.shape()), " has ", x.size(),
                 " elements, and cannot become shape ", FormatShape(op.shape));
  }
  if (unknown != shape.end()) *unknown = x.size() / known;
  return Reshaped(context, x, shape);
}

absl::StatusOr<Value> Lower(const op::Measure& op, Scope& scope, Context& context) {
  using enum op::Measure::Op;
  const Shape& shape = scope.ShapeOf(op.x);
  const auto rank = static_cast<int64_t>(shape.size());
  if (op.axis && op.op != kSize) return Error(Reason::kInvalidProgram, "only a size has an axis");
  if (op.op == kShape) {
    if (rank == 0) return Value(Tensor{DType::kInt64, {0}});
    ASSIGN_OR_RETURN(Tensor sizes, context.Constant(DType::kInt64, shape.data(), {rank}));
    return Value(std::move(sizes));
  }
  int64_t number = op.op == kNdim ? rank : ElementCount(shape);
  if (op.axis) {
    ASSIGN_OR_RETURN(const int axis, ResolveAxis(*op.axis, rank));
    number = shape[axis];
  }
  if (op.names && *op.names != number) {
    return Error(Reason::kInvalidValue, "there are ", number, " values for ", *op.names, " names");
  }
  scope.SetWeak(number);
  return As(context, Scalar(number), {DType::kInt64});
}

}  // namespace tensift::ops
