#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "client/cli/commands.h"
#include "client/cli/options.h"
#include "client/cli/session.h"
#include "core/program/functions.h"

namespace tensift::cli {
namespace {

absl::StatusOr<Shape> ShapeOperand(const Session& s, std::string_view name) {
  absl::StatusOr<Shape> shape = ParseIntegers(s.Text(name));
  RETURN_IF_ERROR(Within(name, shape.status()));
  return shape;
}

absl::Status NoSuchOp(const Session& s, const std::vector<std::string_view>& names) {
  return UsageError("OP is one of ", absl::StrJoin(names, ", "), "; not ", Quoted(s.Text("OP")));
}

// `names` are NumPy's, in the order of the enum.
template <class Op>
absl::StatusOr<Op> OpOperand(const Session& s, const std::vector<std::string_view>& names) {
  const auto found = std::ranges::find(names, s.Text("OP"));
  if (found == names.end()) return NoSuchOp(s, names);
  return static_cast<Op>(found - names.begin() + 1);
}

absl::Status CheckOperandCount(const Session& s, int arity) {
  if (arity == (s.Has("B") ? 2 : 1)) return absl::OkStatus();
  return UsageError(s.Text("OP"), arity == 2 ? " takes two operands" : " takes one operand");
}

std::vector<std::string_view> ArithmeticNames() {
  std::vector<std::string_view> names;
  names.reserve(kAllFunctions.size());
  for (Function function : kAllFunctions) names.push_back(RowOf(function).name);
  return names;
}

std::optional<Expr> OptionalSide(Session& s, std::string_view name) {
  return s.Has(name) ? std::optional(s.Side(name)) : std::nullopt;
}

absl::Status RunSelect(Session& s) {
  return s.Deliver(MaskedSelect(s.Data("X"), s.Mask(), s.arguments().select));
}

absl::Status RunSelectGrad(Session& s) {
  ASSIGN_OR_RETURN(const Shape shape, ShapeOperand(s, "X_SHAPE"));
  return s.Deliver(MaskedSelectGrad(s.Data("GRAD"), s.Mask(), shape, s.arguments().select));
}

absl::Status RunAssign(Session& s) {
  const Expr x = s.Data("X");
  const int64_t start_axis = s.arguments().select.start_axis.value_or(0);
  return s.Update(x, MaskedAssign(x, s.Mask(), s.ValueFor(x, "VALUE"), start_axis));
}

absl::Status RunFill(Session& s) {
  const Expr x = s.Data("X");
  return s.Update(x, MaskedFill(x, s.Mask(), s.Plain("VALUE")));
}

absl::Status RunScatter(Session& s) {
  const Expr x = s.Data("X");
  return s.Update(x, MaskedScatter(x, s.Mask(), s.ValueFor(x, "SOURCE")));
}

absl::Status RunGet(Session& s) {
  if (!s.Has("INDEX")) return s.Deliver(s.Data("X"));
  ASSIGN_OR_RETURN(const Index<Expr> index, s.IndexOf("INDEX"));
  return s.Deliver(GetItem(s.Data("X"), index));
}

absl::Status RunSet(Session& s) {
  ASSIGN_OR_RETURN(const Index<Expr> index, s.IndexOf("INDEX"));
  const Expr x = s.Data("X");
  if (const std::optional<Function> function = s.arguments().accumulate) {
    return s.Update(x, AccumulateAt(*function, x, index, s.Side("VALUE")));
  }
  return s.Update(x, SetItem(x, index, s.ValueFor(x, "VALUE")));
}

absl::Status RunReshapeLike(Session& s) {
  const Expr x = s.Data("X");
  return s.Deliver(ReshapeLike(x, s.Plain("LIKE"), s.arguments().bounds), x);
}

absl::Status RunReshape(Session& s) {
  ASSIGN_OR_RETURN(const Shape shape, ShapeOperand(s, "SHAPE"));
  const Expr x = s.Data("X");
  return s.Deliver(Reshape(x, shape), x);
}

absl::Status RunWhere(Session& s) { return s.Deliver(Where(s.Mask(), s.Side("A"), s.Side("B"))); }

absl::Status RunCountNonzero(Session& s) {
  return s.Deliver(CountNonzero(s.Data("X"), s.arguments().axes));
}

absl::Status RunCast(Session& s) {
  ASSIGN_OR_RETURN(const DType dtype, ParseDTypeName(s.Text("DTYPE")));
  const Expr x = s.Data("X");
  return s.Deliver(Cast(x, dtype), x);
}

absl::Status RunFull(Session& s) {
  ASSIGN_OR_RETURN(const Shape shape, ShapeOperand(s, "SHAPE"));
  return s.Deliver(Full(shape, s.Side("VALUE"), s.TakeDType()));
}

absl::Status RunCompare(Session& s) {
  ASSIGN_OR_RETURN(const auto relation,
                   OpOperand<op::Compare::Op>(s, {"equal", "not-equal", "less", "less-equal",
                                                  "greater", "greater-equal"}));
  return s.Deliver(Compare(relation, s.Side("A"), s.Side("B")));
}

absl::Status RunLogical(Session& s) {
  ASSIGN_OR_RETURN(const auto function, OpOperand<op::Logical::Op>(s, {"and", "or", "xor", "not"}));
  RETURN_IF_ERROR(CheckOperandCount(s, function == op::Logical::Op::kNot ? 1 : 2));
  return s.Deliver(Logical(function, s.Side("A"), OptionalSide(s, "B")));
}

absl::Status RunArithmetic(Session& s) {
  const std::optional<Function> named = FindFunction(s.Text("OP"));
  if (!named) return NoSuchOp(s, ArithmeticNames());
  const Function function = *named;
  RETURN_IF_ERROR(CheckOperandCount(s, RowOf(function).arity));
  const Expr a = s.Side("A");
  const std::optional<Expr> b = OptionalSide(s, "B");
  return s.Deliver(Arithmetic(function, a, b), a.get_if<Scalar>() ? b : a);
}

template <Expr (*kFunction)(Expr)>
absl::Status RunOnX(Session& s) {
  return s.Deliver(kFunction(s.Data("X")));
}

constexpr Positional kX = {"X", "A tensor"};
constexpr Positional kTarget = {"X", "A tensor. If it is @NAME, it changes on the server"};
constexpr Positional kBoolMask = {"MASK", "A bool tensor, which broadcasts against X"};
constexpr Positional kIndex = {"INDEX", "What would stand between the brackets in Python"};
constexpr Positional kA = {"A", "A tensor or a number"};
constexpr Positional kB = {"B", "A tensor or a number"};
constexpr Positional kOptionalB = {kB.name, kB.help, false};

std::vector<Command> MaskCommands() {
  return {
      {"select",
       "Keep the elements of X where MASK is true",
       {kX, kBoolMask},
       {&kStartAxis, &kVmapAxes},
       {"select '[1, 2, 3]' '[True, False, True]'", "select x.npy 'x.npy > 0' -o positive.npy",
        "select @points '@points[:, 2] > 0.5' --start-axis 0"},
       RunSelect},
      {"select-grad",
       "Compute the gradient of select with respect to X",
       {{"GRAD", "A tensor with the shape of select's result"},
        kBoolMask,
        {"X_SHAPE", "The shape of select's X, such as 3,4"}},
       {&kStartAxis, &kVmapAxes},
       {"select-grad '[1., 2., 3., 4.]' '[True, False, True]' 2,1"},
       RunSelectGrad},
      {"assign",
       "Do NumPy's X[MASK] = VALUE",
       {kTarget,
        {"MASK", "A tensor with the shape of X's first axes; non-zero is true"},
        {"VALUE", "A number, or a tensor that broadcasts to X[MASK]"}},
       {&kStartAxis, &kIfVersion},
       {"assign '[1, 2, 3]' '[True, False, True]' '[7, 8]'",
        "assign x.npy mask.npy -1 -o cleared.npy", "assign @points 'isnan(@points)' 0"},
       RunAssign},
      {"fill",
       "Put one value where MASK is true, as PyTorch's masked_fill does",
       {kTarget, kBoolMask, {"VALUE", "A number or a 0-d tensor"}},
       {&kIfVersion},
       {"fill '[[1., 2.], [3., 4.]]' '[False, True]' -inf"},
       RunFill},
      {"scatter",
       "Put SOURCE's elements where MASK is true, as PyTorch's masked_scatter does",
       {kTarget, kBoolMask, {"SOURCE", "A tensor of X's dtype, read flat"}},
       {&kIfVersion},
       {"scatter '[[0, 0], [0, 0]]' '[False, True]' '[7, 8, 9]'"},
       RunScatter},
      {"where",
       "Take A where MASK is true, and B elsewhere",
       {{"MASK", "A tensor; non-zero is true"}, kA, kB},
       {},
       {"where 'x.npy > 0' x.npy 0"},
       RunWhere},
      {"nonzero",
       "List the coordinates of X's non-zero elements, one row for each axis",
       {kX},
       {},
       {"nonzero '[[0, 5], [7, 0]]'"},
       RunOnX<Nonzero>},
      {"count-nonzero",
       "Count X's non-zero elements",
       {kX},
       {&kAxis},
       {"count-nonzero '@points > 0.5' --axis 0"},
       RunCountNonzero},
  };
}

std::vector<Command> IndexAndShapeCommands() {
  return {
      {"get",
       "Do NumPy's X[INDEX], or fetch all of X",
       {kX, {kIndex.name, kIndex.help, false}},
       {},
       {"get @points '0, ..., 1:3'", "get @points '@points[:, 2] > 0.5'",
        "get @points -o points.npy", "get 'mean(@points, axis=0)'"},
       RunGet},
      {"set",
       "Do NumPy's X[INDEX] = VALUE",
       {kTarget, kIndex, {"VALUE", "A number, or a tensor that broadcasts to X[INDEX]"}},
       {&kIfVersion, &kAccumulate},
       {"set '[[1, 2], [3, 4], [5, 6]]' '[0, 2], -1' 0", "set @points 1 '@points[1] * 2'",
        "set '[0, 0]' '[0, 0, 1]' 1 --accumulate add"},
       RunSet},
      {"reshape-like",
       "Give X the shape of LIKE, or some of its axes",
       {kX, {"LIKE", "A tensor of which only the shape is sent"}},
       {&kLhsBegin, &kLhsEnd, &kRhsBegin, &kRhsEnd},
       {"reshape-like '[1, 2, 3, 4]' '[[0, 0], [0, 0]]'",
        "reshape-like '[[1, 2], [3, 4]]' '[[0, 0]]' --lhs-begin -1"},
       RunReshapeLike},
      {"reshape",
       "Give X another shape",
       {kX, {"SHAPE", "The sizes, such as 3,4; one may be -1"}},
       {},
       {"reshape '[1, 2, 3, 4, 5, 6]' -1,2"},
       RunReshape},
      {"cast",
       "Convert X to another dtype",
       {kX, {"DTYPE", "NumPy's name for it, or bfloat16, float8_e4m3fn or float8_e5m2"}},
       {},
       {"cast x.npy bfloat16 -o x.safetensors"},
       RunCast},
      {"full",
       "Make a tensor of one value",
       {{"SHAPE", "The sizes, such as 3,4"}, {"VALUE", "A number, or a tensor that broadcasts"}},
       {},
       {"full 2,3 0.5 --dtype float32"},
       RunFull},
  };
}

std::vector<Command> ElementwiseCommands() {
  static const std::string functions = absl::StrJoin(ArithmeticNames(), ", ");
  return {
      {"compare",
       "Make a mask by comparing A with B",
       {{"OP", "equal, not-equal, less, less-equal, greater or greater-equal"}, kA, kB},
       {},
       {"compare greater x.npy 0.5 -o mask.npy"},
       RunCompare},
      {"logical",
       "Combine or invert masks; non-zero is true",
       {{"OP", "and, or, xor or not"}, kA, kOptionalB},
       {},
       {"logical and mask.npy 'x.npy > 0'", "logical not mask.npy"},
       RunLogical},
      {"isnan", "Make a mask of X's NaNs", {kX}, {}, {"isnan '[1, nan, inf]'"}, RunOnX<IsNan>},
      {"isfinite",
       "Make a mask of X's finite elements",
       {kX},
       {},
       {"isfinite '[1, nan, inf]'"},
       RunOnX<IsFinite>},
      {"arithmetic",
       "Apply one of NumPy's functions of numbers to each element",
       {{"OP", functions}, kA, kOptionalB},
       {},
       {"arithmetic multiply x.npy 2", "arithmetic abs '[-1, 2]'", "arithmetic maximum x.npy 0"},
       RunArithmetic},
  };
}

}  // namespace

std::vector<Command> OperationCommands() {
  std::vector<Command> commands;
  for (const auto group : {MaskCommands, IndexAndShapeCommands, ElementwiseCommands}) {
    for (Command& command : group()) {
      command.options.insert(command.options.end(), {&kOutput, &kDType, &kStats});
      commands.push_back(std::move(command));
    }
  }
  return commands;
}

}  // namespace tensift::cli
