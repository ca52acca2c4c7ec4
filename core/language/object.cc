#include "core/language/object.h"

#include <utility>

#include "core/base/overloaded.h"

namespace tensift::language {

Object ObjectOf(Expr value, bool is_no_scalar) {
  if (value.get_if<Scalar>()) return Number{std::move(value)};
  return std::make_shared<Array>(Array{std::move(value), is_no_scalar});
}

bool IsNoScalar(const Object& object) {
  return object.is<ArrayPtr>() && std::get<ArrayPtr>(object)->is_no_scalar;
}

bool IsSequence(const Object& object) {
  return object.is<Items>() || object.is<ShapeOf>() || object.is<RowsOf>();
}

bool IsSizes(const Object& object) {
  return object.is<ShapeOf>() || (object.is<RowsOf>() && object.get_if<RowsOf>()->are_sizes);
}

const Scalar* KnownNumber(const Object& object) {
  const auto* number = object.get_if<Number>();
  return number ? number->value.get_if<Scalar>() : nullptr;
}

std::optional<int64_t> KnownInteger(const Object& object) {
  const Scalar* number = KnownNumber(object);
  int64_t integer = 0;
  if (!number || KindOf(DefaultDType(*number)) >= Kind::kFloat ||
      !StoreScalar(*number, DType::kInt64, &integer).ok()) {
    return std::nullopt;
  }
  return integer;
}

std::string_view KindName(const Object& object) {
  const Overloaded name{
      [](None) { return "None"; },
      [](Ellipsis) { return "\"...\""; },
      [](const Number&) { return "a number"; },
      [](const ArrayPtr&) { return "a tensor"; },
      [](const Items& items) { return items.is_list ? "a list" : "a tuple"; },
      [](const ComputedSlice<Expr>&) { return "a slice"; },
      [](DType) { return "a dtype"; },
      [](std::string_view) { return "a string"; },
      [](const ShapeOf&) { return "a shape"; },
      [](const DTypeOf&) { return "a tensor's dtype"; },
      [](const RowsOf&) { return "a tuple"; },
  };
  return std::visit<std::string_view>(name, object);
}

int64_t Items::weight() const {
  int64_t weight = std::ssize(items);
  for (const Object& item : items) weight += item.is<Items>() ? item.get_if<Items>()->weight() : 0;
  return weight;
}

}  // namespace tensift::language
