#include "core/program/expression.h"

#include <algorithm>
#include <utility>

#include "core/base/error.h"
#include "core/program/python_numbers.h"

namespace tensift {
namespace {

using Relation = op::Compare::Op;
using Connective = op::Logical::Op;

Expr Apply(Operation operation, std::vector<Expr> operands) {
  return Expr(Expr::Call{std::move(operation), std::move(operands)});
}

// For the operations whose second operand is optional.
template <class Op>
Expr Apply(Op operation, Expr a, std::optional<Expr> b) {
  if (!b) return Apply(std::move(operation), {std::move(a)});
  operation.b = Ref{};
  return Apply(std::move(operation), {std::move(a), *std::move(b)});
}

// Moves the arrays of an index to `operands`. An integer or a bool means what it does in Python,
// however it came to be wrapped in an Expr.
Index<Ref> SplitIndex(Index<Expr> index, std::vector<Expr>& operands) {
  for (IndexItem<Expr>& item : index) {
    const auto* array = std::get_if<Expr>(&item);
    const Scalar* scalar = array ? array->get_if<Scalar>() : nullptr;
    if (scalar == nullptr) continue;
    if (const auto* truth = std::get_if<bool>(scalar)) {
      item = bool{*truth};
    } else if (int64_t integer = 0; DefaultDType(*scalar) == DType::kInt64 &&
                                    StoreScalar(*scalar, DType::kInt64, &integer).ok()) {
      item = integer;
    }
  }
  return WithArrays<Ref>(index, [&](const Expr& array) {
    operands.push_back(array);
    return Ref{};
  });
}

Expr Assign(Expr x, const Index<Expr>& index, Expr value, std::optional<Function> accumulate) {
  std::vector<Expr> operands = {std::move(x)};
  op::SetItem operation{.index = SplitIndex(index, operands), .accumulate = accumulate};
  operands.push_back(std::move(value));
  return Apply(std::move(operation), std::move(operands));
}

}  // namespace

Expr::Expr(Tensor tensor) : node_(std::make_shared<Node>(Node{std::move(tensor)})) {}
Expr::Expr(Scalar scalar) : node_(std::make_shared<Node>(Node{scalar})) {}
Expr::Expr(absl::Status mistake) : node_(std::make_shared<Node>(Node{std::move(mistake)})) {}

Expr::Expr(Call call) {
  int depth = 1;
  for (const Expr& operand : call.operands) {
    if (operand.get_if<absl::Status>()) {
      node_ = operand.node_;
      return;
    }
    depth = std::max(depth, operand.node_->depth + 1);
  }
  if (depth > kMaxDepth) {
    *this = Expr(Error(Reason::kLimitExceeded, "the expression is more than ", kMaxDepth,
                       " operations deep"));
    return;
  }
  node_ = std::make_shared<Node>(Node{std::move(call), depth});
}

Expr Expr::operator[](const IndexItem<Expr>& item) const { return GetItem(*this, {item}); }
Expr Expr::operator[](std::initializer_list<IndexItem<Expr>> index) const {
  return GetItem(*this, index);
}
Expr Expr::operator[](const Index<Expr>& index) const { return GetItem(*this, index); }

Expr& Expr::operator+=(const Expr& b) { return *this = InPlace(Function::kAdd, *this, b); }
Expr& Expr::operator-=(const Expr& b) { return *this = InPlace(Function::kSubtract, *this, b); }
Expr& Expr::operator*=(const Expr& b) { return *this = InPlace(Function::kMultiply, *this, b); }
Expr& Expr::operator/=(const Expr& b) { return *this = InPlace(Function::kDivide, *this, b); }

Expr Load(std::string name) { return Apply(op::Load{std::move(name)}, {}); }

Expr MaskedSelect(Expr x, Expr mask, SelectOptions options) {
  return Apply(
      op::MaskedSelect{.start_axis = options.start_axis, .vmap_axes = std::move(options.vmap_axes)},
      {std::move(x), std::move(mask)});
}

Expr MaskedSelectGrad(Expr grad, Expr mask, Shape x_shape, SelectOptions options) {
  return Apply(op::MaskedSelectGrad{.x_shape = std::move(x_shape),
                                    .start_axis = options.start_axis,
                                    .vmap_axes = std::move(options.vmap_axes)},
               {std::move(grad), std::move(mask)});
}

Expr MaskedAssign(Expr x, Expr mask, Expr value, int64_t start_axis) {
  return Apply(op::MaskedAssign{.start_axis = start_axis},
               {std::move(x), std::move(mask), std::move(value)});
}

Expr MaskedFill(Expr x, Expr mask, Expr value) {
  return Apply(op::MaskedFill{}, {std::move(x), std::move(mask), std::move(value)});
}

Expr MaskedScatter(Expr x, Expr mask, Expr source) {
  return Apply(op::MaskedScatter{}, {std::move(x), std::move(mask), std::move(source)});
}

Expr GetItem(Expr x, const Index<Expr>& index) {
  std::vector<Expr> operands = {std::move(x)};
  op::GetItem operation{.index = SplitIndex(index, operands)};
  return Apply(std::move(operation), std::move(operands));
}

Expr SetItem(Expr x, const Index<Expr>& index, Expr value) {
  return Assign(std::move(x), index, std::move(value), std::nullopt);
}

Expr AccumulateAt(Function function, Expr x, const Index<Expr>& index, Expr value) {
  return Assign(std::move(x), index, std::move(value), function);
}

Expr ReshapeLike(Expr x, Expr like, const ReshapeLikeOptions& options) {
  return Apply(op::ReshapeLike{.lhs_begin = options.lhs_begin,
                               .lhs_end = options.lhs_end,
                               .rhs_begin = options.rhs_begin,
                               .rhs_end = options.rhs_end},
               {std::move(x), std::move(like)});
}

Expr Reshape(Expr x, Shape shape) {
  return Apply(op::Reshape{.shape = std::move(shape)}, {std::move(x)});
}

Expr Where(Expr mask, Expr a, Expr b) {
  return Apply(op::Where{}, {std::move(mask), std::move(a), std::move(b)});
}

Expr Nonzero(Expr x) { return Apply(op::Nonzero{}, {std::move(x)}); }

Expr CountNonzero(Expr x, Shape axes) {
  return Apply(op::CountNonzero{.axes = std::move(axes)}, {std::move(x)});
}

Expr Cast(Expr x, DType dtype) { return Apply(op::Cast{.dtype = dtype}, {std::move(x)}); }

Expr Full(Shape shape, Expr value, std::optional<DType> dtype) {
  return Apply(op::Full{.shape = std::move(shape), .dtype = dtype}, {std::move(value)});
}

Expr Compare(Relation relation, Expr a, Expr b) {
  return Apply(op::Compare{.op = relation}, {std::move(a), std::move(b)});
}

Expr Logical(Connective function, Expr a, std::optional<Expr> b) {
  return Apply(op::Logical{.op = function}, std::move(a), std::move(b));
}

Expr Arithmetic(Function function, Expr a, std::optional<Expr> b) {
  const auto* left = a.get_if<Scalar>();
  const Scalar* right = b ? b->get_if<Scalar>() : nullptr;
  if (left && (right || !b)) {
    if (const auto folded = Fold(function, *left, right)) {
      return folded->ok() ? Expr(**folded) : Expr(folded->status());
    }
  }
  return Apply(op::Arithmetic{.op = function}, std::move(a), std::move(b));
}

Expr InPlace(Function function, Expr a, Expr b, bool is_item) {
  return Apply(op::Arithmetic{.op = function, .in_place = true, .numpy_scalars = is_item},
               std::move(a), std::move(b));
}

Expr IsNan(Expr x) { return Apply(op::IsNan{}, {std::move(x)}); }
Expr IsFinite(Expr x) { return Apply(op::IsFinite{}, {std::move(x)}); }
Expr Abs(Expr x) { return Arithmetic(Function::kAbs, std::move(x)); }
Expr Sqrt(Expr x) { return Arithmetic(Function::kSqrt, std::move(x)); }
Expr Minimum(Expr a, Expr b) { return Arithmetic(Function::kMinimum, std::move(a), std::move(b)); }
Expr Maximum(Expr a, Expr b) { return Arithmetic(Function::kMaximum, std::move(a), std::move(b)); }

Expr operator==(const Expr& a, const Expr& b) { return Compare(Relation::kEqual, a, b); }
Expr operator!=(const Expr& a, const Expr& b) { return Compare(Relation::kNotEqual, a, b); }
Expr operator<(const Expr& a, const Expr& b) { return Compare(Relation::kLess, a, b); }
Expr operator<=(const Expr& a, const Expr& b) { return Compare(Relation::kLessEqual, a, b); }
Expr operator>(const Expr& a, const Expr& b) { return Compare(Relation::kGreater, a, b); }
Expr operator>=(const Expr& a, const Expr& b) { return Compare(Relation::kGreaterEqual, a, b); }

Expr operator&(const Expr& a, const Expr& b) { return Arithmetic(Function::kBitwiseAnd, a, b); }
Expr operator|(const Expr& a, const Expr& b) { return Arithmetic(Function::kBitwiseOr, a, b); }
Expr operator^(const Expr& a, const Expr& b) { return Arithmetic(Function::kBitwiseXor, a, b); }
Expr operator~(const Expr& a) { return Arithmetic(Function::kInvert, a); }
Expr operator<<(const Expr& a, const Expr& b) { return Arithmetic(Function::kLeftShift, a, b); }
Expr operator>>(const Expr& a, const Expr& b) { return Arithmetic(Function::kRightShift, a, b); }

Expr operator+(const Expr& a, const Expr& b) { return Arithmetic(Function::kAdd, a, b); }
Expr operator-(const Expr& a, const Expr& b) { return Arithmetic(Function::kSubtract, a, b); }
Expr operator*(const Expr& a, const Expr& b) { return Arithmetic(Function::kMultiply, a, b); }
Expr operator/(const Expr& a, const Expr& b) { return Arithmetic(Function::kDivide, a, b); }
Expr operator%(const Expr& a, const Expr& b) { return Arithmetic(Function::kRemainder, a, b); }
Expr operator-(const Expr& a) { return Arithmetic(Function::kNegative, a); }

}  // namespace tensift
