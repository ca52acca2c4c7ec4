// The names that a text has without being given them: functions, methods, attributes and constants.
// A mistake here has no position.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "core/language/builtins.h"
#include "core/language/object.h"

namespace tensift::language {

// `name` is dotted as in NumPy, with or without "np.", as in "np.linalg.norm".
absl::StatusOr<Object> CallFunction(std::string_view name, const Arguments& arguments);
std::optional<Object> FindConstant(std::string_view name);

// The first argument is the tensor whose method it is.
absl::StatusOr<Object> CallMethod(std::string_view name, Arguments arguments);
absl::StatusOr<Object> AttributeOf(const Object& object, std::string_view name);

// Whether a method of that name, or the `at` of a function, changes a tensor and has no result.
bool ChangesItsTensor(std::string_view method);
// What `x.sort()`, `x.partition(...)`, `x.fill(...)` or `np.add.at(x, ...)` makes of x, which is
// the first argument.
Expr ChangedBy(std::string_view name, const Arguments& arguments);

std::string_view WithoutModule(std::string_view name);

// "; the nearest is mean", if one of the variables or constants is spelled much like `name`.
std::string NearestValue(std::string_view name, std::vector<std::string_view> variables);

}  // namespace tensift::language
