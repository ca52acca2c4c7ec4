#include "core/language/library.h"

#include <algorithm>
#include <array>
#include <numbers>
#include <utility>

#include "absl/strings/strip.h"
#include "core/base/error.h"
#include "core/language/conversion.h"
#include "core/language/operators.h"
#include "core/language/subscript.h"
#include "core/program/numpy.h"
#include "core/text/nearest.h"
#include "core/text/number.h"

namespace tensift::language {
namespace {

// Each is the function of its name, with the tensor as its first argument.
constexpr auto kMethods = std::to_array<std::string_view>({
    "all",     "any",          "argmax",        "argmin",       "argpartition",   "argsort",
    "astype",  "clip",         "conj",          "conjugate",    "copy",           "count_nonzero",
    "cumsum",  "flatten",      "masked_assign", "masked_fill",  "masked_scatter", "masked_select",
    "max",     "mean",         "min",           "nonzero",      "prod",           "ravel",
    "reshape", "reshape_like", "round",         "searchsorted", "squeeze",        "std",
    "sum",     "swapaxes",     "take",          "topk",         "transpose",      "var",
    "view",
});

// Each attribute, and the function that gives it.
constexpr auto kAttributes = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"T", "transpose"},
    {"mT", "matrix_transpose"},
    {"real", "real"},
    {"imag", "imag"},
    {"shape", "shape"},
    {"size", "size"},
    {"ndim", "ndim"},
});

// Routines that give an array for a 0-d array, where the others give a scalar.
constexpr auto kKeepArrays =
    std::to_array<std::string_view>({"transpose", "squeeze", "moveaxis", "real", "imag", "view",
                                     "zeros_like", "ones_like", "empty_like", "full_like"});

std::string NearestFunction(std::string_view name) {
  std::vector<std::string_view> names = {"isnan", "isfinite"};
  for (const RoutineRow& row : AllRoutines()) names.push_back(row.name);
  for (const Function function : kAllFunctions) names.push_back(RowOf(function).name);
  for (const Builtin& builtin : AllBuiltins()) names.push_back(builtin.row.name);
  const std::string hint = NearestHint(name, names);
  return hint.empty() ? "; docs/text.md lists those that there are" : hint;
}

absl::StatusOr<np::Argument::Value> ToArgument(const Object& object, const Parameter* parameter) {
  if (object.is<None>()) return None{};
  if (object.is<DType>() || (parameter && parameter->name == "dtype")) return ToDType(object);
  if (const auto* word = object.get_if<std::string_view>()) return std::string(*word);
  const auto* list = object.get_if<Items>();
  if (!list || !parameter || !parameter->takes_sequence) return ToExpr(object);
  np::Sequence items;
  items.reserve(list->items.size());
  // A number among the tensors to join has a dtype of its own.
  const bool joins = parameter->name == "arrays";
  for (const Object& item : list->items) items.push_back(joins ? ToArray(item) : ToExpr(item));
  return items;
}

// How many results a routine gives. Each parameter such as `return_counts` adds one if it is true.
absl::StatusOr<int> CountParts(const RoutineRow& row, const Arguments& arguments) {
  const auto adds_part = [](const Parameter& one) { return one.name.starts_with("return_"); };
  if (std::ranges::none_of(row.parameters, adds_part)) return row.most_parts;
  ASSIGN_OR_RETURN(const std::vector<int> positions, row.Match(arguments.keywords));
  int parts = 1;
  for (size_t i = 0; i < positions.size(); ++i) {
    if (positions[i] < 0 || !adds_part(row.parameters[i])) continue;
    const Scalar* flag = KnownNumber(arguments.values[positions[i]]);
    if (!flag) return Error(Reason::kWrongDtype, row.parameters[i].name, " must be True or False");
    parts += IsTrue(*flag);
  }
  return parts;
}

// A routine, for which there is a `row`, or a function of numbers.
absl::StatusOr<Object> CallOnServer(std::string_view name, const RoutineRow* row,
                                    const Arguments& arguments) {
  std::vector<np::Argument> given;
  for (size_t i = 0; i < arguments.values.size(); ++i) {
    ASSIGN_OR_RETURN(const Parameter* parameter,
                     row ? row->Find(arguments.keywords[i], i) : nullptr);
    ASSIGN_OR_RETURN(np::Argument::Value value, ToArgument(arguments.values[i], parameter));
    given.emplace_back(std::string(arguments.keywords[i]), std::move(value));
  }
  ASSIGN_OR_RETURN(const int parts, row ? CountParts(*row, arguments) : 1);
  if (parts == 1) {
    const bool is_array = std::ranges::count(kKeepArrays, name) > 0 && !given.empty() &&
                          (name.ends_with("_like") || IsNoScalar(arguments.values[0]));
    return ObjectOf(np::Call(name, std::move(given)), is_array);
  }
  Items results{.function = row->name};
  for (int part = 0; part < parts; ++part) {
    const Expr result = np::Call(name, given, part);
    if (const auto* mistake = result.get_if<absl::Status>()) return *mistake;
    results.items.push_back(ObjectOf(result, /*is_no_scalar=*/true));
  }
  return results;
}

// Python's `min` or `max`, unless it is that of a tensor or of a list of tensors.
std::optional<absl::StatusOr<Object>> PickInPython(std::string_view name,
                                                   const std::vector<Object>& given) {
  const Function pick = name == "min" ? Function::kMinimum : Function::kMaximum;
  const bool is_one = given.size() == 1;
  if (is_one && IsSizes(given[0])) return ItemIn(ObjectOf(np::Call(name, {ToExpr(given[0])})));
  const auto* list = given[0].get_if<Items>();
  const std::vector<Object>& rivals = is_one && list ? list->items : given;
  if (is_one && (!list || rivals.empty())) return std::nullopt;
  if (!std::ranges::all_of(rivals, &Object::is<Number>)) {
    if (is_one) return std::nullopt;
    return Error(Reason::kInvalidProgram, "for each element's, write ", RowOf(pick).name,
                 "(a, b); along an axis, write ", name, "(a, axis=n)");
  }
  Object best = rivals[0];
  for (size_t i = 1; i < rivals.size(); ++i) best = InPython(pick, best, &rivals[i]);
  return best;
}

// Python's own functions, where they are not NumPy's of the same name.
std::optional<absl::StatusOr<Object>> CallPython(std::string_view name,
                                                 const Arguments& arguments) {
  const std::vector<Object>& given = arguments.values;
  if (given.empty()) return std::nullopt;
  const Object& x = given[0];
  if (name == "round" && x.is<Number>()) {
    if (given.size() == 1) return InPython(Function::kRint, x);
    return Error(Reason::kInvalidProgram, "a text rounds to digits as NumPy does; write np.round");
  }
  if (!arguments.are_positional()) return std::nullopt;
  if (name == "min" || name == "max") return PickInPython(name, given);
  if (given.size() > 1) return std::nullopt;
  if (name == "abs") return Calculate(Function::kAbs, x);
  if (name != "int" && name != "bool" && name != "float") return std::nullopt;
  const Scalar* number = KnownNumber(x);
  if ((!x.is<Number>() && !x.is<ArrayPtr>()) ||
      (name == "float" && number && DefaultDType(*number) == DType::kComplex128)) {
    return Error(Reason::kWrongDtype, name,
                 " takes a real number or a tensor of one; for the odd floats, write inf or nan");
  }
  if (name == "int") return InPython(Function::kTrunc, x);
  if (name == "bool") return Relate(op::Compare::Op::kNotEqual, ItemIn(x), Number{0});
  const Object one = Number{1.0};
  return InPython(Function::kMultiply, x, &one);
}

absl::StatusOr<Object> CallNumpy(std::string_view name, const Arguments& arguments) {
  const bool has_one = arguments.values.size() == 1 && arguments.are_positional();
  if (const RoutineRow* row = FindRoutine(name)) return CallOnServer(name, row, arguments);
  for (const Builtin& builtin : AllBuiltins()) {
    if (builtin.row.name == name) return builtin(arguments);
  }
  // NumPy's gives a dtype to a number, where np::Call would leave it weak.
  if (has_one && FindFunction(name) == Function::kAbs) {
    return ObjectOf(Abs(ToArray(arguments.values[0])));
  }
  if (FindFunction(name) || name == "isnan" || name == "isfinite") {
    return CallOnServer(name, nullptr, arguments);
  }
  if (const std::optional<DType> dtype = name == "complex" ? std::nullopt : DTypeNamed(name)) {
    if (has_one) return ObjectOf(ToArray(arguments.values[0], *dtype));
    return Error(Reason::kInvalidProgram, name, " takes 1 argument, by position");
  }
  return Error(Reason::kInvalidProgram, "there is no function ", Quoted(name),
               NearestFunction(name));
}

}  // namespace

std::string_view WithoutModule(std::string_view name) {
  return absl::StripPrefix(absl::StripPrefix(name, "numpy."), "np.");
}

absl::StatusOr<Object> CallFunction(std::string_view name, const Arguments& arguments) {
  if (std::optional<absl::StatusOr<Object>> own = CallPython(name, arguments))
    return *std::move(own);
  return CallNumpy(WithoutModule(name), arguments);
}

std::optional<Object> FindConstant(std::string_view name) {
  if (name == "np.pi" || name == "numpy.pi" || name == "pi") return Number{std::numbers::pi};
  if (name == "np.e" || name == "numpy.e") return Number{std::numbers::e};
  name = WithoutModule(name);
  if (name == "None" || name == "newaxis") return None{};
  if (name == "Ellipsis") return Ellipsis{};
  if (const std::optional<DType> dtype = DTypeNamed(name)) return *dtype;
  Scanner scanner(name);
  const absl::StatusOr<Scalar> number = ParseNumber(scanner);  // True, nan, inf and the like.
  if (number.ok() && scanner.at_end()) return Number{*number};
  return std::nullopt;
}

absl::StatusOr<Object> CallMethod(std::string_view name, Arguments arguments) {
  if (!arguments.values[0].is<ArrayPtr>()) {
    return Error(Reason::kInvalidProgram, KindName(arguments.values[0]), " has no method ",
                 Quoted(name));
  }
  if (ChangesItsTensor(name) && name != "at") {
    return Error(Reason::kInvalidProgram, name,
                 "() changes its tensor and has no result, so it is a statement of its own",
                 name == "fill" ? "" : absl::StrCat("; np.", name, " gives a new tensor"));
  }
  if (arguments.values.size() == 1) {
    const Object& x = arguments.values[0];
    if (name == "item") return ItemIn(x);
    // Unlike the function, this method leaves bools as they are.
    if (name == "conj" || name == "conjugate") {
      return ObjectOf(CastLike(np::conjugate(ToExpr(x)), ToExpr(x)));
    }
  }
  if (std::ranges::count(kMethods, name) == 0) {
    return Error(Reason::kInvalidProgram, "a tensor has no method ", Quoted(name),
                 FindRoutine(name) || FindFunction(name)
                     ? absl::StrCat("; the function is ", name, "(x)")
                     : NearestHint(name, kMethods));
  }
  // These two also take their sizes or axes one by one.
  if ((name == "reshape" || name == "transpose") && arguments.values.size() > 2 &&
      arguments.are_positional()) {
    Items rest{{arguments.values.begin() + 1, arguments.values.end()}};
    arguments.keywords.resize(2);
    arguments.values.resize(2);
    arguments.values[1] = std::move(rest);
  }
  return CallNumpy(name == "flatten" ? "ravel" : name, arguments);
}

bool ChangesItsTensor(std::string_view method) {
  return method == "sort" || method == "partition" || method == "fill" || method == "append" ||
         method == "at";
}

Expr ChangedBy(std::string_view name, const Arguments& arguments) {
  const std::vector<Object>& given = arguments.values;
  if (name == "sort" || name == "partition") {
    const absl::StatusOr<Object> sorted = CallFunction(name, arguments);
    // With axis=None the function gives another shape.
    if (sorted.ok()) return ReshapeLike(ToExpr(*sorted), ToExpr(given[0]));
    return Expr(sorted.status());
  }
  const size_t wanted = name == "fill" ? 2 : 3;
  if (given.size() != wanted || !arguments.are_positional()) {
    return Expr(Error(Reason::kInvalidProgram, name, " takes ",
                      wanted == 2 ? "a value" : "a tensor, an index and values", ", by position"));
  }
  const Expr x = ToExpr(given[0]);
  if (name == "fill") return MaskedFill(x, true, ToItem(given[1], DTypeOf{x}));
  const std::optional<Function> function =
      FindFunction(absl::StripSuffix(WithoutModule(name), ".at"));
  if (!function) return Expr(Error(Reason::kInvalidProgram, "there is no function ", Quoted(name)));
  const absl::StatusOr<Subscript> index = Subscript::Of(given[1]);
  return index.ok() ? index->Write(x, given[2], function) : Expr(index.status());
}

absl::StatusOr<Object> AttributeOf(const Object& object, std::string_view name) {
  if (const auto* pair = object.get_if<Items>(); pair && pair->function == "topk") {
    if (name == "values" || name == "indices") return pair->items[name == "values" ? 0 : 1];
  }
  if (object.is<ArrayPtr>()) {
    if (name == "dtype") return DTypeOf{ToExpr(object)};
    for (const auto& [attribute, function] : kAttributes) {
      if (name == attribute) return CallFunction(function, {{""}, {object}});
    }
  }
  const bool is_method = object.is<ArrayPtr>() && std::ranges::count(kMethods, name) > 0;
  return Error(Reason::kInvalidProgram, KindName(object), " has no attribute ", Quoted(name),
               is_method ? absl::StrCat("; call the method, as in x.", name, "()") : "");
}

std::string NearestValue(std::string_view name, std::vector<std::string_view> variables) {
  variables.insert(variables.end(), {"True", "False", "None", "nan", "inf", "newaxis"});
  for (const DType dtype : kAllDTypes) variables.push_back(Name(dtype));
  return NearestHint(WithoutModule(name), variables);
}

}  // namespace tensift::language
