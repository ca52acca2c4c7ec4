#include "server/ops/routines/arguments.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_join.h"
#include "server/ops/selection.h"

namespace tensift::ops {

Arguments::Arguments(const RoutineRow& row, std::vector<const Given*> bound, int64_t part,
                     Scope& scope, Context& context)
    : row_(row), bound_(std::move(bound)), part_(part), context_(context) {
  for (const Given* given : bound_) {
    std::vector<Term>& terms = terms_.emplace_back();
    if (const auto* one = std::get_if<tensift::Operand>(given)) {
      terms.emplace_back(context, scope.Take(*one));
    } else if (const auto* sequence = std::get_if<Sequence>(given)) {
      for (const auto& item : *sequence) terms.emplace_back(context, scope.Take(item));
    }
  }
}

int Arguments::Part(int count) {
  if (part_ >= -count && part_ < count) return static_cast<int>(part_ < 0 ? part_ + count : part_);
  status_.Update(Error(Reason::kInvalidIndex, "it gives ", count,
                       count == 1 ? " result" : " results", ", and so no part ", part_));
  return 0;
}

bool Arguments::Has(std::string_view name) const { return Find(name) && !IsNone(name); }
bool Arguments::IsNone(std::string_view name) const { return std::get_if<None>(Find(name)); }
bool Arguments::IsSequence(std::string_view name) const {
  return std::get_if<Sequence>(Find(name));
}

Term Arguments::Operand(std::string_view name) {
  const std::vector<Term>& items = Items(name);
  return items.empty() ? Term(context_, Scalar(false)) : items[0];
}

Term Arguments::Array(std::string_view name) { return {context_, Operand(name).value()}; }

const std::vector<Term>& Arguments::Items(std::string_view name) {
  const std::vector<Term>& terms = terms_[PlaceOf(name)];
  if (terms.empty() && Has(name) && !IsSequence(name)) Refuse(name, "a tensor or a number");
  return terms;
}

std::vector<Scalar> Arguments::Numbers(std::string_view name) {
  std::vector<Scalar> numbers;
  for (const Term& item : Items(name)) {
    if (item.rank() > 0 || item.kind() == Kind::kComplex) {
      Refuse(name, "made of single real numbers, and not of tensors");
    } else if (item.scalar() != nullptr) {
      numbers.push_back(*item.scalar());
    } else {
      const absl::StatusOr<Scalar> read = ReadScalar(context_, *item.value(), Decides::kAnyShape);
      status_.Update(read.status());
      numbers.push_back(read.value_or(false));
    }
  }
  return numbers;
}

Shape Arguments::Integers(std::string_view name) {
  Shape integers;
  for (const Scalar& number : Numbers(name)) {
    if (std::holds_alternative<double>(number)) Refuse(name, "made of integers");
    if (std::holds_alternative<bool>(number) && name == "axis") Refuse(name, "no bool");
    status_.Update(Within(name, StoreScalar(number, DType::kInt64, &integers.emplace_back())));
  }
  return integers;
}

Shape Arguments::Sizes(std::string_view name) {
  std::vector<Term>& items = terms_[PlaceOf(name)];
  if (!IsSequence(name) && items.size() == 1 && items[0].rank() == 1 &&
      items[0].shape()[0] <= kMaxRank) {
    const Term all = items[0];
    items.clear();
    for (int64_t i = 0; i < all.shape()[0]; ++i) {
      items.push_back(
          all.Then([i](Context& context, const Value& x) { return Indexed(context, x, {i}); }));
      status_.Update(items.back().status());
    }
    if (items.empty() || !status_.ok()) return {};
  }
  return Integers(name);
}

int64_t Arguments::Integer(std::string_view name, int64_t otherwise) {
  const Shape given = Has(name) ? Integers(name) : Shape();
  return given.empty() ? otherwise : given[0];
}

double Arguments::Real(std::string_view name, double otherwise) {
  const std::vector<Scalar> given = Has(name) ? Numbers(name) : std::vector<Scalar>();
  return given.empty() ? otherwise : RealPartOf(given[0]);
}

bool Arguments::Flag(std::string_view name, bool otherwise) { return Real(name, otherwise) != 0; }

std::optional<DType> Arguments::DTypeOption() {
  if (const auto* dtype = std::get_if<DType>(Find("dtype"))) return *dtype;
  if (Has("dtype")) Refuse("dtype", "a dtype");
  return std::nullopt;
}

std::string_view Arguments::Word(std::string_view name,
                                 std::initializer_list<std::string_view> words) {
  if (!Has(name)) return *words.begin();
  const auto* text = std::get_if<std::string>(Find(name));
  if (text && std::ranges::count(words, *text) > 0) return *text;
  status_.Update(Error(Reason::kInvalidValue, name, " must be one of ", absl::StrJoin(words, ", "),
                       text ? absl::StrCat("; not ", Quoted(*text)) : ""));
  return *words.begin();
}

absl::StatusOr<AxisSet> Arguments::Axes(const Shape& shape) {
  if (!Has("axis")) return AxisSet::All(std::ssize(shape));
  if (IsSequence("axis")) return AxisSet::Of(shape, Integers("axis"), "axis");
  ASSIGN_OR_RETURN(const int axis, ResolveAxis(Integer("axis", 0), std::ssize(shape)));
  return AxisSet::Range(axis, axis + 1);
}

absl::StatusOr<Arguments::Along> Arguments::AlongAxis(const Term& x,
                                                      std::optional<int64_t> otherwise) {
  RETURN_IF_ERROR(x.status());
  if (IsNone("axis") || (!Has("axis") && !otherwise)) {
    const Term flat = x.Flat();
    RETURN_IF_ERROR(flat.status());
    return Along{flat, 0};
  }
  ASSIGN_OR_RETURN(const int axis, ResolveAxis(Integer("axis", otherwise.value_or(0)), x.rank()));
  return Along{x, axis};
}

int Arguments::PlaceOf(std::string_view name) const {
  const auto found = std::ranges::find(row_.parameters, name, &Parameter::name);
  return found == row_.parameters.end() ? -1 : static_cast<int>(found - row_.parameters.begin());
}

const Given* Arguments::Find(std::string_view name) const {
  const int place = PlaceOf(name);
  return place < 0 ? nullptr : bound_[place];
}

void Arguments::Refuse(std::string_view name, std::string_view wanted) {
  status_.Update(Error(Reason::kWrongDtype, name, " must be ", wanted));
}

}  // namespace tensift::ops
