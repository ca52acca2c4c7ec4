// What an object can be used as. A mistake here has no position; the evaluator adds that.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "core/language/object.h"

namespace tensift::language {

// These give an Expr that is a mistake if the object will not do.
// An operand: a number stays weak, and a list becomes what np.array makes of it.
Expr ToExpr(const Object& object);
// np.array(object, dtype), where `dtype` may be None.
Expr ToArray(const Object& object, const Object& dtype = None{});
// The same for an item of a list, where NumPy's scalars must fit a signed dtype too.
Expr ToItem(const Object& object, const Object& dtype);
// A value on its way into `x`. The numbers of a list must fit x's dtype.
Expr ToValueFor(const Expr& x, const Object& object);

absl::StatusOr<DType> ToDType(const Object& object);

Expr Measured(op::Measure::Op what, Expr x, std::optional<int64_t> axis = {});
Expr CastLike(Expr x, Expr like);

}  // namespace tensift::language
