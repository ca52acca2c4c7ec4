#include "tests/core/language/spelling.h"

#include <type_traits>
#include <variant>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace tensift {
namespace {

std::string Text(const std::string& name) { return "@" + name; }
std::string Text(const Ref& ref) { return ref.name; }
std::string Text(const ShapeRef& ref) { return ref.name; }
std::string Text(const Scalar& scalar) { return FormatScalar(scalar); }
std::string Text(bool truth) { return truth ? "True" : "False"; }
std::string Text(int64_t integer) { return absl::StrCat(integer); }
std::string Text(DType dtype) { return absl::StrCat(dtype); }
std::string Text(const Shape& shape) { return shape.empty() ? "" : FormatShape(shape); }
std::string Text(Ellipsis) { return "..."; }
std::string Text(NewAxis) { return "None"; }

template <class Enum>
  requires std::is_enum_v<Enum>
std::string Text(Enum value) {
  return absl::StrCat(static_cast<int>(value));
}

std::string Text(const Operand& operand) {
  return std::visit([](const auto& value) { return Text(value); }, operand);
}

template <class T>
std::string Text(const std::optional<T>& value) {
  return value ? Text(*value) : "";
}

std::string Text(const Slice& slice) {
  return absl::StrCat(Text(slice.start), ":", Text(slice.stop), slice.step ? ":" : "",
                      Text(slice.step));
}

std::string Text(const ComputedSlice<Ref>& slice) {
  const auto& [start, stop, step] = slice.computed;
  return absl::StrCat(Text(slice.known.start), Text(start), ":", Text(slice.known.stop), Text(stop),
                      ":", Text(slice.known.step), Text(step));
}

std::string Text(None) { return "None"; }

std::string Text(const Sequence& items) {
  const auto append = [](std::string* text, const Operand& item) { *text += Text(item); };
  return absl::StrCat("[", absl::StrJoin(items, ", ", append), "]");
}

std::string Text(const std::vector<RoutineArgument>& arguments) {
  return absl::StrJoin(arguments, ", ", [](std::string* text, const RoutineArgument& argument) {
    absl::StrAppend(text, argument.keyword, argument.keyword.empty() ? "" : "=",
                    std::visit([](const auto& value) { return Text(value); }, argument.given));
  });
}

std::string Text(const Index<Ref>& index) {
  const auto append = [](std::string* text, const IndexItem<Ref>& item) {
    *text += std::visit([](const auto& value) { return Text(value); }, item);
  };
  return absl::StrCat("[", absl::StrJoin(index, ", ", append), "]");
}

std::string Text(const Step& step) {
  std::vector<std::string> fields;
  const auto add = [&]<class T>(std::string_view field, const T& value) {
    if constexpr (std::is_same_v<T, bool>) {
      if (value) fields.emplace_back(field);
    } else if (std::string text = Text(value); !text.empty()) {
      fields.push_back(std::move(text));
    }
  };
  std::visit([&]<class Op>(const Op& op) { Op::Fields(op, add); }, step.operation);
  const std::string_view name = WrittenName(step.operation) ? Name(step.operation) : step.name;
  return absl::StrCat(name, "(", absl::StrJoin(fields, ", "), ")");
}

}  // namespace

std::string Spell(const ProgramBuilder& builder) { return Spell(builder.Build()); }

std::string Spell(const absl::StatusOr<Program>& program) {
  if (!program.ok()) return std::string(program.status().message());
  std::vector<std::string> parts;
  parts.reserve(program->inputs.size() + program->steps.size());
  for (const auto& [name, input] : program->inputs) parts.push_back(name + "=" + Describe(input));
  for (const Step& step : program->steps) parts.push_back(Text(step));
  return absl::StrJoin(parts, "; ");
}

std::string Spell(const Expr& value) {
  ProgramBuilder builder;
  builder.Output(value);
  return Spell(builder);
}

}  // namespace tensift
