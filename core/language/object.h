// What a part of a text stands for, as it would in Python, and what each can be used as. A mistake
// here has no position; the evaluator adds that.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "core/program/expression.h"

namespace tensift::language {

// A Python number: a Scalar, or a step whose result is weak, such as a length.
struct Number {
  Expr value;
};

// An assignment gives it a new value, which all the variables that hold it then see.
struct Array {
  Expr value;
  // Whether NumPy is sure to have an array here. Where a result is 0-d it has a scalar instead.
  bool is_no_scalar = false;
  std::optional<std::string> resident = {};  // The tensor that it is, if it is one.
};
using ArrayPtr = std::shared_ptr<Array>;

struct Object;

// A tuple or a list.
struct Items {
  std::vector<Object> items;
  bool is_list = false;
  std::string_view function = {};  // The one that returned it, if any.
};

// These three depend on a rank or a dtype that only the server knows.
struct ShapeOf {
  Expr x;
};
struct DTypeOf {
  Expr x;
};
struct RowsOf {  // `tuple(x)`, which is also what `nonzero` gives.
  Expr x;
  bool are_sizes = false;  // It is a slice of a shape, so its items are numbers.
};

struct Object : std::variant<None, Ellipsis, Number, ArrayPtr, Items, ComputedSlice<Expr>, DType,
                             std::string_view, ShapeOf, DTypeOf, RowsOf> {
  using variant::variant;

  template <class T>
  const T* get_if() const {
    return std::get_if<T>(this);
  }
  template <class T>
  bool is() const {
    return get_if<T>() != nullptr;
  }
};

// A new Array. For a Scalar it is a Number instead.
Object ObjectOf(Expr value, bool is_no_scalar = false);

bool IsNoScalar(const Object& object);

// The value of a Number that is known already, or null.
const Scalar* KnownNumber(const Object& object);
std::optional<int64_t> KnownInteger(const Object& object);

// "a tuple"
std::string_view KindName(const Object& object);

// How many objects it is made of.
int64_t Weight(const Object& object);

// These give an Expr that is a mistake if the object will not do.
// An operand: a number stays weak, and a list becomes what np.array makes of it.
Expr ToExpr(const Object& object);
// np.array(object, dtype), where `dtype` may be None.
Expr ToArray(const Object& object, const Object& dtype = None{});
// A value on its way into `x`. The numbers of a list must fit x's dtype.
Expr ToValueFor(const Expr& x, const Object& object);

// NumPy's name for one, or Python's, such as "float".
std::optional<DType> DTypeNamed(std::string_view name);
absl::StatusOr<DType> ToDType(const Object& object);

Expr Measured(op::Measure::Op what, Expr x, std::optional<int64_t> axis = {});
Expr CastLike(Expr x, Expr like);

}  // namespace tensift::language
