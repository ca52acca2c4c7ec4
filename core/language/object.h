// What a part of a text stands for, as it would in Python.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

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
  // Whether NumPy might have another array itself here, as after `asarray(x, dtype)`.
  bool may_be_another = false;
};
using ArrayPtr = std::shared_ptr<Array>;

struct Object;

// A tuple or a list.
struct Items {
  // How many items it has, with theirs.
  int64_t weight() const;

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
// A list or a tuple, of known length or not.
bool IsSequence(const Object& object);
// A shape, or a slice of one.
bool IsSizes(const Object& object);

// The value of a Number that is known already, or null.
const Scalar* KnownNumber(const Object& object);
std::optional<int64_t> KnownInteger(const Object& object);

// "a tuple"
std::string_view KindName(const Object& object);

}  // namespace tensift::language
