#include "core/language/subscript.h"

#include <algorithm>
#include <utility>

#include "core/base/error.h"
#include "core/language/conversion.h"

namespace tensift::language {
namespace {

// The same step, once `edit` has changed its operation, which is an Op.
template <class Op>
Expr Edited(const Expr& step, auto edit) {
  if (!step.get_if<Expr::Call>()) return step;
  Expr::Call call = *step.get_if<Expr::Call>();
  edit(std::get<Op>(call.operation));
  return Expr(std::move(call));
}

}  // namespace

absl::StatusOr<Subscript> Subscript::Of(const Object& object) {
  if (object.is<RowsOf>() || object.is<ShapeOf>()) return Subscript{{ToExpr(object)}, true};
  const auto* tuple = object.get_if<Items>();
  Subscript subscript;
  for (const Object& item : tuple && !tuple->is_list ? absl::MakeConstSpan(tuple->items)
                                                     : absl::MakeConstSpan(&object, 1)) {
    ASSIGN_OR_RETURN(subscript.items.emplace_back(), ToIndexItem(item));
  }
  return subscript;
}

bool Subscript::keeps_array() const {
  return std::ranges::any_of(items, [](const IndexItem<Expr>& item) {
    return !std::holds_alternative<int64_t>(item) && !std::holds_alternative<Expr>(item);
  });
}

Expr Subscript::Read(const Expr& x) const {
  if (!unpack) return GetItem(x, items);
  return Edited<op::GetItem>(GetItem(x, items), [](op::GetItem& read) { read.unpack = true; });
}

Expr Subscript::Write(const Expr& x, const Object& value,
                      std::optional<Function> accumulate) const {
  const Expr step = SetItem(x, items, accumulate ? ToExpr(value) : ToValueFor(x, value));
  return Edited<op::SetItem>(step, [&](op::SetItem& write) {
    write.numpy_scalars = value.is<ArrayPtr>() && !IsNoScalar(value);
    write.accumulate = accumulate;
    write.unpack = unpack;
  });
}

absl::StatusOr<IndexItem<Expr>> ToIndexItem(const Object& object) {
  if (object.is<None>()) return NewAxis{};
  if (object.is<Ellipsis>()) return Ellipsis{};
  if (const auto* slice = object.get_if<ComputedSlice<Expr>>()) {
    if (std::ranges::none_of(slice->computed, &std::optional<Expr>::has_value)) return slice->known;
    return *slice;
  }
  if (const Scalar* number = KnownNumber(object)) {
    if (const auto* truth = std::get_if<bool>(number)) return *truth;
    if (const std::optional<int64_t> integer = KnownInteger(object)) return *integer;
    if (!IsInteger(DefaultDType(*number))) {
      return Error(Reason::kInvalidProgram, "an index cannot be a float or a complex number");
    }
  }
  const Expr array = ToExpr(object);
  if (const auto* mistake = array.get_if<absl::Status>()) return *mistake;
  // An empty list is float64 anywhere else.
  if (const auto* list = array.get_if<Tensor>(); list && list->size() == 0 && object.is<Items>()) {
    return IndexItem<Expr>(Tensor{DType::kInt64, list->shape});
  }
  return IndexItem<Expr>(array);
}

}  // namespace tensift::language
