// Lazy tensors. Building one runs nothing and copies no element; Client::Evaluate sends the whole
// expression as one request.
//
//   const Expr points = Load("points");
//   const Expr high = points[points[{Slice{}, 2}] > 0.5];
//
// proto/tensift/v1/operations.proto states the rules of each operation. numpy.h has reductions,
// sorting and NumPy's other functions.
#pragma once

#include <complex>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "core/program/functions.h"
#include "core/program/index.h"
#include "core/program/operations.h"
#include "core/tensor/scalar.h"
#include "core/tensor/tensor.h"

namespace tensift {

// Immutable and cheap to copy. An expression that is used twice is sent and computed once.
class Expr {
 public:
  // Bounds the recursion over an expression.
  static constexpr int kMaxDepth = 1024;

  // An operation whose Ref, ShapeRef and Operand fields stand, in order, for `operands`.
  struct Call {
    Operation operation;
    std::vector<Expr> operands;
  };

  // An input, sent with the request.
  Expr(Tensor tensor);

  // A number is weak: it takes the dtype of the tensor that it meets.
  Expr(Scalar scalar);
  Expr(std::complex<double> number) : Expr(Scalar(number)) {}
  template <class Number>
    requires std::is_arithmetic_v<Number>
  Expr(Number number) : Expr(ToScalar(number)) {}

  explicit Expr(Call call);

  // A mistake found while building. Whatever uses this expression fails with it.
  explicit Expr(absl::Status mistake);

  // The Tensor, Scalar, Call or absl::Status that this is, or null if it is another of them.
  template <class T>
  const T* get_if() const;

  // The same for all copies of an expression, while one of them lives.
  const void* identity() const { return node_.get(); }

  // NumPy's indexing: x[mask], x[-1], x[{0, Ellipsis{}, Slice{1, 3}}].
  Expr operator[](const IndexItem<Expr>& item) const;
  Expr operator[](std::initializer_list<IndexItem<Expr>> index) const;
  Expr operator[](const Index<Expr>& index) const;

  // The in-place forms keep the left side's dtype and shape, as NumPy's do. They rebind this
  // handle, and change neither its copies nor a resident tensor.
  Expr& operator+=(const Expr& b);
  Expr& operator-=(const Expr& b);
  Expr& operator*=(const Expr& b);
  Expr& operator/=(const Expr& b);

 private:
  struct Node;

  template <class Number>
  static Scalar ToScalar(Number number) {
    if constexpr (std::is_same_v<Number, bool>) return number;
    if constexpr (std::is_floating_point_v<Number>) return static_cast<double>(number);
    if constexpr (std::is_signed_v<Number>) return static_cast<int64_t>(number);
    return static_cast<uint64_t>(number);
  }

  std::shared_ptr<const Node> node_;
};

struct Expr::Node {
  std::variant<Tensor, Scalar, Call, absl::Status> value;
  int depth = 0;
};

template <class T>
const T* Expr::get_if() const {
  return std::get_if<T>(&node_->value);
}

// A resident tensor, in the version that is current when the request runs.
Expr Load(std::string name);

struct SelectOptions {
  std::optional<int64_t> start_axis;  // The axis at which the mask starts; 0 selects rows.
  Shape vmap_axes;                    // Axes of x to treat as a batch.
};

Expr MaskedSelect(Expr x, Expr mask, SelectOptions options = {});
Expr MaskedSelectGrad(Expr grad, Expr mask, Shape x_shape, SelectOptions options = {});
Expr MaskedAssign(Expr x, Expr mask, Expr value, int64_t start_axis = 0);
Expr MaskedFill(Expr x, Expr mask, Expr value);
Expr MaskedScatter(Expr x, Expr mask, Expr source);

Expr GetItem(Expr x, const Index<Expr>& index);
Expr SetItem(Expr x, const Index<Expr>& index, Expr value);
// x after NumPy's `add.at(x, index, value)`, or the same for multiply, minimum or maximum.
Expr AccumulateAt(Function function, Expr x, const Index<Expr>& index, Expr value);

struct ReshapeLikeOptions {
  std::optional<int64_t> lhs_begin;
  std::optional<int64_t> lhs_end;
  std::optional<int64_t> rhs_begin;
  std::optional<int64_t> rhs_end;
};

// Only the shape of `like` is sent, so `Tensor{.shape = {3, 2}}` will do.
Expr ReshapeLike(Expr x, Expr like, const ReshapeLikeOptions& options = {});
Expr Reshape(Expr x, Shape shape);

Expr Where(Expr mask, Expr a, Expr b);
Expr Nonzero(Expr x);
Expr CountNonzero(Expr x, Shape axes = {});  // No axes means all.
Expr Cast(Expr x, DType dtype);
Expr Full(Shape shape, Expr value, std::optional<DType> dtype = {});

Expr Compare(op::Compare::Op relation, Expr a, Expr b);
Expr Logical(op::Logical::Op function, Expr a, std::optional<Expr> b = {});
// Of numbers, Python's operators and `abs` give a number again, which stays weak. The other
// functions give a 0-d tensor, as NumPy's do.
Expr Arithmetic(Function function, Expr a, std::optional<Expr> b = {});
// What `a += b` and its relatives make of `a`. If `is_item`, a came from an index, so that one
// element is a NumPy scalar, whose dtype may change.
Expr InPlace(Function function, Expr a, Expr b, bool is_item = false);
Expr IsNan(Expr x);
Expr IsFinite(Expr x);
Expr Abs(Expr x);
Expr Sqrt(Expr x);
Expr Minimum(Expr a, Expr b);
Expr Maximum(Expr a, Expr b);

Expr operator==(const Expr& a, const Expr& b);
Expr operator!=(const Expr& a, const Expr& b);
Expr operator<(const Expr& a, const Expr& b);
Expr operator<=(const Expr& a, const Expr& b);
Expr operator>(const Expr& a, const Expr& b);
Expr operator>=(const Expr& a, const Expr& b);

// These combine masks, or the bits of integers.
Expr operator&(const Expr& a, const Expr& b);
Expr operator|(const Expr& a, const Expr& b);
Expr operator^(const Expr& a, const Expr& b);
Expr operator~(const Expr& a);
Expr operator<<(const Expr& a, const Expr& b);
Expr operator>>(const Expr& a, const Expr& b);

Expr operator+(const Expr& a, const Expr& b);
Expr operator-(const Expr& a, const Expr& b);
Expr operator*(const Expr& a, const Expr& b);
Expr operator/(const Expr& a, const Expr& b);
Expr operator%(const Expr& a, const Expr& b);  // As in Python, it has the sign of b.
Expr operator-(const Expr& a);

}  // namespace tensift
