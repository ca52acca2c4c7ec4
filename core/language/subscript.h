// What stands between the brackets of `x[...]`, and what it does to a tensor.
#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "core/language/object.h"

namespace tensift::language {

struct Subscript {
  // A tuple gives its items, and anything else is one item.
  static absl::StatusOr<Subscript> Of(const Object& object);

  // Whether NumPy is sure to give an array for `x[...]`, and not a scalar.
  bool keeps_array() const;

  Expr Read(const Expr& x) const;
  // What `x[...] = value` makes of x, or with `accumulate` what the `at` of that function does.
  Expr Write(const Expr& x, const Object& value, std::optional<Function> accumulate = {}) const;

  Index<Expr> items;
  bool unpack = false;  // As in op::GetItem.
};

absl::StatusOr<IndexItem<Expr>> ToIndexItem(const Object& object);

}  // namespace tensift::language
