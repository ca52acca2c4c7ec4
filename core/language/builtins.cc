#include "core/language/builtins.h"

#include <algorithm>
#include <utility>

#include "core/base/error.h"
#include "core/language/conversion.h"
#include "core/language/operators.h"
#include "core/program/numpy.h"

namespace tensift::language {

// What a builtin was given, by the positions of its parameters. A method that finds the wrong kind
// of object returns a harmless value, and leaves a refusal that stands in place of the result.
class Bound {
 public:
  Bound(const RoutineRow& row, const Arguments& arguments, std::vector<int> positions)
      : row_(row), arguments_(arguments), positions_(std::move(positions)) {}

  const absl::Status& status() const { return status_; }
  void Refuse(const auto&... why) { status_.Update(Error(Reason::kWrongDtype, row_.name, why...)); }

  // None if it was left out.
  const Object& operator[](int i) const {
    return positions_[i] < 0 ? none_ : arguments_.values[positions_[i]];
  }
  Expr Tensor(int i) const { return ToExpr((*this)[i]); }

  std::optional<int64_t> Integer(int i) {
    if ((*this)[i].is<None>()) return std::nullopt;
    return IntegerFor(i, (*this)[i]);
  }

  // One integer, a sequence of them, or None for none.
  Shape Integers(int i) {
    Shape integers;
    for (const Object& item : ItemsOf(i)) integers.push_back(IntegerFor(i, item));
    return integers;
  }

  absl::Span<const Object> ItemsOf(int i) const {
    const Object& object = (*this)[i];
    if (const auto* list = object.get_if<Items>()) return list->items;
    return {&object, object.is<None>() ? 0u : 1u};
  }

 private:
  int64_t IntegerFor(int i, const Object& object) {
    const std::optional<int64_t> integer = KnownInteger(object);
    if (!integer)
      Refuse(" takes as ", row_.parameters[i].name, " only integers that need no computing");
    return integer.value_or(0);
  }

  const RoutineRow& row_;
  const Arguments& arguments_;
  const std::vector<int> positions_;
  const Object none_;
  absl::Status status_;
};

namespace {

using Measure = op::Measure::Op;

Object NewArray(Expr value) { return ObjectOf(std::move(value), /*is_no_scalar=*/true); }

Expr Flat(const Expr& x) { return Reshape(x, {-1}); }

bool AreKnown(absl::Span<const Object> sizes) { return std::ranges::all_of(sizes, KnownNumber); }

// `value`, which is a tensor, broadcast to a shape that the server works out.
Expr Spread(const Expr& value, const Object& shape) {
  if (const auto* of = shape.get_if<ShapeOf>()) return np::full_like(CastLike(of->x, value), value);
  const auto* sizes = shape.get_if<Items>();
  if (sizes == nullptr) return np::full_like(value, value, np::Argument("shape", ToExpr(shape)));
  np::Sequence each;
  for (const Object& size : sizes->items) each.push_back(ToExpr(size));
  return np::full_like(value, value, np::Argument("shape", std::move(each)));
}

// The i-th parameter is the shape.
Object Filled(Bound& given, int i, const Expr& value) {
  if (given[i].is<None>()) given.Refuse(" needs a shape");
  if (AreKnown(given.ItemsOf(i))) return NewArray(Full(given.Integers(i), value));
  return NewArray(Spread(value, given[i]));
}

template <int kValue>
Object FilledWith(Bound& given) {
  const Object dtype = given[1].is<None>() ? Object(DType::kFloat64) : given[1];
  return Filled(given, 0, ToArray(Number{kValue}, dtype));
}

Object Reshaped(Bound& given) {
  const Expr x = given.Tensor(0);
  if (const auto* of = given[1].get_if<ShapeOf>()) return NewArray(ReshapeLike(x, of->x));
  if (given[1].is<None>()) given.Refuse(" needs a shape");
  if (AreKnown(given.ItemsOf(1))) return NewArray(Reshape(x, given.Integers(1)));
  const Expr anything = Full({}, false);
  if (!given[1].is<Items>()) return NewArray(ReshapeLike(x, Spread(anything, given[1])));
  std::vector<Object> sizes = given[1].get_if<Items>()->items;
  if (sizes.size() > kMaxRank) given.Refuse(" takes at most ", kMaxRank, " sizes");
  const auto unknown = std::ranges::find(sizes, -1, KnownInteger);
  if (unknown != sizes.end() && given.status().ok()) {
    *unknown = Number{Measured(Measure::kSize, x)};
    for (const Object& size : sizes) {
      if (&size != &*unknown) *unknown = InPython(Function::kFloorDivide, *unknown, &size);
    }
  }
  return NewArray(ReshapeLike(x, Spread(anything, Items{std::move(sizes)})));
}

Object Chosen(Bound& given) {
  if (given[1].is<None>() && given[2].is<None>()) return RowsOf{Nonzero(given.Tensor(0))};
  return NewArray(Where(given.Tensor(0), given.Tensor(1), given.Tensor(2)));
}

Object Length(Bound& given) {
  if (const auto* list = given[0].get_if<Items>()) return Number{std::ssize(list->items)};
  return Number{Measured(Measure::kSize, given.Tensor(0), 0)};
}

Object AsTuple(Bound& given) {
  if (const auto* list = given[0].get_if<Items>()) return Items{list->items};
  if (given[0].is<Number>()) given.Refuse(" takes no number");
  return IsSequence(given[0]) ? given[0] : RowsOf{given.Tensor(0)};
}

Object Converted(Bound& given) {
  if (given[1].is<None>()) given.Refuse(" needs a dtype");
  return ObjectOf(ToArray(ObjectOf(ToArray(given[0])), given[1]), IsNoScalar(given[0]));
}

Object AsArray(Bound& given) {
  if (IsNoScalar(given[0]) && given[1].is<None>()) return given[0];
  Object array = NewArray(ToArray(given[0], given[1]));
  std::get<ArrayPtr>(array)->may_be_another = given[0].is<ArrayPtr>();
  return array;
}

Object Copied(Bound& given) {
  return ObjectOf(ToArray(given[0]), !given[0].is<ArrayPtr>() || IsNoScalar(given[0]));
}

np::Argument Axis(Bound& given, int i) {
  return given[i].is<None>() ? np::Argument("axis", None{}) : np::Argument("axis", given.Tensor(i));
}

Object Appended(Bound& given) {
  const np::Sequence both{ToArray(given[0]), ToArray(given[1])};
  return NewArray(np::concatenate(both, Axis(given, 2)));
}

Object Range(Bound& given) {
  const Expr x = ToArray(given[0]);
  return ObjectOf(np::max(x, Axis(given, 1)) - np::min(x, Axis(given, 1)));
}

template <op::Compare::Op kRelation>
Object Compared(Bound& given) {
  return ObjectOf(Compare(kRelation, given.Tensor(0), given.Tensor(1)));
}

template <op::Logical::Op kConnective>
Object Connected(Bound& given) {
  if (kConnective == op::Logical::Op::kNot) return ObjectOf(Logical(kConnective, given.Tensor(0)));
  return ObjectOf(Logical(kConnective, given.Tensor(0), given.Tensor(1)));
}

using Table = std::initializer_list<std::pair<std::string_view, Object (*)(Bound&)>>;

// Parameters are spelled as in routines.txt.
constexpr Table kOwnOperations = {
    {"masked_select x mask start_axis= vmap_axes=",
     [](Bound& given) {
       return NewArray(
           MaskedSelect(given.Tensor(0), given.Tensor(1), {given.Integer(2), given.Integers(3)}));
     }},
    {"masked_select_grad grad mask x_shape start_axis= vmap_axes=",
     [](Bound& given) {
       return NewArray(MaskedSelectGrad(given.Tensor(0), given.Tensor(1), given.Integers(2),
                                        {given.Integer(3), given.Integers(4)}));
     }},
    {"masked_assign x mask value start_axis=",
     [](Bound& given) {
       const Expr x = given.Tensor(0);
       return NewArray(
           MaskedAssign(x, given.Tensor(1), ToValueFor(x, given[2]), given.Integer(3).value_or(0)));
     }},
    {"masked_fill x mask value",
     [](Bound& given) {
       return NewArray(MaskedFill(given.Tensor(0), given.Tensor(1), given.Tensor(2)));
     }},
    {"masked_scatter x mask source",
     [](Bound& given) {
       const Expr x = given.Tensor(0);
       const Expr source = given[2].is<Items>() ? ToArray(given[2], DTypeOf{x}) : given.Tensor(2);
       return NewArray(MaskedScatter(x, given.Tensor(1), source));
     }},
    {"reshape_like x like lhs_begin= lhs_end= rhs_begin= rhs_end=",
     [](Bound& given) {
       return NewArray(
           ReshapeLike(given.Tensor(0), given.Tensor(1),
                       {given.Integer(2), given.Integer(3), given.Integer(4), given.Integer(5)}));
     }},
};

constexpr Table kFromNumpy = {
    {"array object dtype=", [](Bound& given) { return NewArray(ToArray(given[0], given[1])); }},
    {"asarray a dtype=", AsArray},
    {"astype x dtype", Converted},
    {"copy a", Copied},
    {"full shape fill_value dtype=",
     [](Bound& given) { return Filled(given, 0, ToArray(given[1], given[2])); }},
    {"zeros shape dtype=", FilledWith<0>},
    {"empty shape dtype=", FilledWith<0>},
    {"ones shape dtype=", FilledWith<1>},
    {"broadcast_to array shape", [](Bound& given) { return Filled(given, 1, ToArray(given[0])); }},
    {"append arr values axis=", Appended},
    {"ptp a axis=", Range},
    {"reshape a shape", Reshaped},
    {"ravel a", [](Bound& given) { return NewArray(Flat(given.Tensor(0))); }},
    {"len a", Length},
    {"tuple a", AsTuple},
    {"shape a", [](Bound& given) -> Object { return ShapeOf{given.Tensor(0)}; }},
    {"ndim a",
     [](Bound& given) -> Object { return Number{Measured(Measure::kNdim, given.Tensor(0))}; }},
    {"size a axis=",
     [](Bound& given) -> Object {
       return Number{Measured(Measure::kSize, given.Tensor(0), given.Integer(1))};
     }},
    {"where condition x= y=", Chosen},
    {"nonzero a", [](Bound& given) -> Object { return RowsOf{Nonzero(given.Tensor(0))}; }},
    {"flatnonzero a", [](Bound& given) { return NewArray(Nonzero(Flat(given.Tensor(0)))[0]); }},
    {"argwhere a", [](Bound& given) { return NewArray(np::transpose(Nonzero(given.Tensor(0)))); }},
    {"equal x1 x2", Compared<op::Compare::Op::kEqual>},
    {"not_equal x1 x2", Compared<op::Compare::Op::kNotEqual>},
    {"less x1 x2", Compared<op::Compare::Op::kLess>},
    {"less_equal x1 x2", Compared<op::Compare::Op::kLessEqual>},
    {"greater x1 x2", Compared<op::Compare::Op::kGreater>},
    {"greater_equal x1 x2", Compared<op::Compare::Op::kGreaterEqual>},
    {"logical_and x1 x2", Connected<op::Logical::Op::kAnd>},
    {"logical_or x1 x2", Connected<op::Logical::Op::kOr>},
    {"logical_xor x1 x2", Connected<op::Logical::Op::kXor>},
    {"logical_not x", Connected<op::Logical::Op::kNot>},
};

}  // namespace

void Arguments::Add(std::string_view keyword, Object value) {
  keywords.push_back(keyword);
  values.push_back(std::move(value));
}

bool Arguments::are_positional() const {
  return std::ranges::all_of(keywords, &std::string_view::empty);
}

absl::StatusOr<Object> Builtin::operator()(const Arguments& arguments) const {
  ASSIGN_OR_RETURN(std::vector<int> positions, row.Match(arguments.keywords));
  Bound given(row, arguments, std::move(positions));
  Object result = call(given);
  RETURN_IF_ERROR(given.status());
  return result;
}

absl::Span<const Builtin> AllBuiltins() {
  static const auto* const builtins = [] {
    auto* all = new std::vector<Builtin>;
    for (const Table& table : {kOwnOperations, kFromNumpy}) {
      for (const auto& [line, call] : table) all->push_back({RoutineRow::Read(line), call});
    }
    return all;
  }();
  return *builtins;
}

}  // namespace tensift::language
