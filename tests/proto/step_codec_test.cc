#include "proto/step_codec.h"

#include <set>

#include "absl/strings/ascii.h"
#include "tests/proto/messages.h"
#include "tests/refusal.h"

namespace tensift::proto {
namespace {

using ::google::protobuf::Descriptor;

absl::StatusOr<Step> DecodeStep(std::string_view text) { return Decode(FromText<v1::Step>(text)); }

// Checks one operation's struct against its message.
template <class Op>
void ExpectMirrored(const Op& op) {
  const auto* operation = v1::Step::descriptor()->FindFieldByName(Op::kName);
  ASSERT_NE(operation, nullptr) << Op::kName;
  const Descriptor& message = *operation->message_type();
  std::set<std::string_view> names;
  std::set<const void*> members;
  Op::Fields(op, [&](std::string_view name, const auto& member) {
    EXPECT_NE(message.FindFieldByName(name), nullptr) << Op::kName << "." << name;
    names.insert(name);
    members.insert(&member);
  });
  EXPECT_EQ(names.size(), message.field_count()) << Op::kName;
  EXPECT_EQ(members.size(), names.size()) << Op::kName;
}

TEST(StepCodec, EveryStructMirrorsItsMessage) {
  EXPECT_EQ(v1::Step::descriptor()->oneof_decl(0)->field_count(), std::variant_size_v<Operation>);
  []<class... Ops>(const std::variant<Ops...>&) { (ExpectMirrored(Ops()), ...); }(Operation());
}

TEST(StepCodec, NumbersOperatorsAsTheProtocolDoes) {
  const auto expect = []<class Op>(std::string_view name, const Op& op) {
    const auto step =
        DecodeStep(absl::StrCat(Op::kName, "{op: OP_", name, " a {name: 'a'} b {name: 'b'}}"));
    EXPECT_EQ(std::get<Op>(step.value().operation).op, op.op) << name;
  };
  using enum op::Compare::Op;
  using enum op::Logical::Op;
  expect("EQUAL", op::Compare{kEqual});
  expect("NOT_EQUAL", op::Compare{kNotEqual});
  expect("LESS", op::Compare{kLess});
  expect("LESS_EQUAL", op::Compare{kLessEqual});
  expect("GREATER", op::Compare{kGreater});
  expect("GREATER_EQUAL", op::Compare{kGreaterEqual});
  expect("AND", op::Logical{kAnd});
  expect("OR", op::Logical{kOr});
  expect("XOR", op::Logical{kXor});
  expect("NOT", op::Logical{kNot});
  for (Function function : kAllFunctions) {
    expect(absl::AsciiStrToUpper(RowOf(function).name), op::Arithmetic{function});
  }
}

TEST(StepCodec, CarriesEveryOperationBothWays) {
  const Ref x{"x"};
  const Ref m{"m"};
  const std::vector<std::pair<Operation, std::string>> cases = {
      {op::MaskedSelect{x, m}, "x: 'x' mask: 'm'"},
      {op::MaskedSelect{x, m, 0, {2, -1}}, "x: 'x' mask: 'm' start_axis: 0 vmap_axes: [2, -1]"},
      {op::MaskedSelectGrad{x, m, {3, 0}, 1, {2}},
       "grad: 'x' mask: 'm' x_shape: [3, 0] start_axis: 1 vmap_axes: 2"},
      {op::MaskedAssign{x, m, Ref{"v"}, 2}, "x: 'x' mask: 'm' value {name: 'v'} start_axis: 2"},
      {op::MaskedFill{x, m, Scalar(0.0)}, "x: 'x' mask: 'm' value {scalar {float_value: 0}}"},
      {op::MaskedScatter{x, m, {"s"}}, "x: 'x' mask: 'm' source: 's'"},
      {op::GetItem{x, {int64_t{0}, Ellipsis{}, NewAxis{}, false, m}},
       "x: 'x' index: [{integer: 0}, {ellipsis {}}, {new_axis {}}, {boolean: false}, {tensor: "
       "'m'}]"},
      {op::SetItem{x, {Slice{}, Slice{.stop = 0}, Slice{1, 2, -3}}, m},
       "x: 'x' value {name: 'm'} "
       "index: [{slice {}}, {slice {stop: 0}}, {slice {start: 1 stop: 2 step: -3}}]"},
      {op::ReshapeLike{x, {"l"}, 0, 1, 2, -1},
       "x: 'x' like: 'l' lhs_begin: 0 lhs_end: 1 rhs_begin: 2 rhs_end: -1"},
      {op::Reshape{x, {-1, 2}}, "x: 'x' shape: [-1, 2]"},
      {op::Where{m, x, Scalar(false)}, "mask: 'm' a {name: 'x'} b {scalar {bool_value: false}}"},
      {op::Nonzero{x}, "x: 'x'"},
      {op::CountNonzero{x, {0}}, "x: 'x' axes: 0"},
      {op::Cast{x, DType::kBFloat16}, "x: 'x' dtype: DTYPE_BFLOAT16"},
      {op::Cast{.x = x, .like = Ref{"y"}}, "x: 'x' like: 'y'"},
      {op::Measure{op::Measure::Op::kSize, {"x"}, -1}, "op: OP_SIZE x: 'x' axis: -1"},
      {op::Full{{}, x}, "value {name: 'x'}"},
      {op::Full{{2}, x, DType::kBool}, "shape: 2 value {name: 'x'} dtype: DTYPE_BOOL"},
      {op::Compare{op::Compare::Op::kLess, x, m}, "op: OP_LESS a {name: 'x'} b {name: 'm'}"},
      {op::Logical{op::Logical::Op::kNot, m}, "op: OP_NOT a {name: 'm'}"},
      {op::IsNan{x}, "x: 'x'"},
      {op::IsFinite{x}, "x: 'x'"},
      {op::Arithmetic{op::Arithmetic::Op::kAdd, x, m, true},
       "op: OP_ADD a {name: 'x'} b {name: 'm'} in_place: true"},
      {op::SetItem{x, {ComputedSlice<Ref>{{.step = 2}, {m, x}}}, m, false, Function::kAdd},
       "x: 'x' value {name: 'm'} accumulate: OP_ADD "
       "index {slice {step: 2 start_tensor: 'm' stop_tensor: 'x'}}"},
      {op::Routine{
           "sort", {{"", Operand(x)}, {"axis", None{}}, {"kind", std::string("stable")}}, 1},
       "function: 'sort' part: 1 "
       "arguments: [{name: 'x'}, {keyword: 'axis'}, {keyword: 'kind' text: 'stable'}]"},
      {op::Routine{"sum", {{"", Operand(Scalar(true))}, {"", Sequence{m}}, {"", DType::kInt8}}},
       "function: 'sum' arguments: [{scalar {bool_value: true}}, {sequence {items {name: 'm'}}}, "
       "{dtype: DTYPE_INT8}]"},
      {op::Load{"t"}, "name: 't'"},
      {op::Recall{"1f"}, "id: '1f'"},
      {op::Append{"t", x, 3}, "name: 't' rows: 'x' if_version: 3"},
      {op::Store{"t", x, 0, true, 5},
       "name: 't' value: 'x' if_version: 0 if_absent: true ttl_millis: 5"},
  };
  std::set<size_t> covered;
  for (const auto& [operation, fields] : cases) {
    covered.insert(operation.index());
    const auto expected =
        FromText<v1::Step>(absl::StrCat("name: 'out' ", Name(operation), " {", fields, "}"));
    for (const Step& step : {Step{operation, "out"}, Decode(expected).value()}) {
      v1::Step encoded;
      Encode(step, encoded);
      EXPECT_EQ(ToText(encoded), ToText(expected));
    }
  }
  EXPECT_EQ(covered.size(), std::variant_size_v<Operation>);
  EXPECT_EQ(DecodeStep("nonzero {x: 'x'}")->name, "result");
}

TEST(StepCodec, NamesTheOperationAndFieldAtFault) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"name: 'out'", "it holds no operation"},
      {"masked_select {x: 'x'}", "masked_select: mask: it needs the name of a value"},
      {"reshape_like {x: 'x'}", "reshape_like: like: it needs the name of a value"},
      {"masked_fill {x: 'x' mask: 'm'}", "masked_fill: value: it needs a name or a scalar"},
      {"full {value {name: ''}}", "full: value: it needs a name or a scalar"},
      {"full {value {scalar {}}}", "full: value: the scalar has no value"},
      {"getitem {x: 'x' index {}}", "getitem: index: an item is empty"},
      {"compare {}", "compare: op: it must be set"},
      {"logical {op: 9}", "logical: op: there is no value 9"},
  };
  for (const auto& [step, text] : cases) {
    EXPECT_THAT(DecodeStep(step), IsRefused(Reason::kInvalidProgram, text));
  }
  EXPECT_THAT(DecodeStep("cast {x: 'x' dtype: 99}"),
              IsRefused(Reason::kWrongDtype, "cast: dtype: there is no dtype 99"));
  v1::Step long_shape;
  Encode({op::Reshape{{"x"}, Shape(65, 1)}}, long_shape);
  EXPECT_THAT(Decode(long_shape), IsRefused(Reason::kInvalidProgram, "shape: 65 axes"));
}

}  // namespace
}  // namespace tensift::proto
