#include "core/program/uses.h"

#include "core/base/overloaded.h"
#include "core/program/operands.h"

namespace tensift {

std::vector<Output> OutputsOf(const Program& program) {
  if (!program.outputs.empty() || program.steps.empty()) return program.outputs;
  if (WrittenName(program.steps.back().operation)) return {};
  return {{program.steps.back().name}};
}

void ForEachUse(const Operation& operation, absl::FunctionRef<void(const Use&)> visit) {
  const Overloaded use{
      [&](std::string_view field, const Ref& ref) { visit({field, ref.name}); },
      [&](std::string_view field, const ShapeRef& ref) { visit({field, ref.name, true}); },
      [&](std::string_view field, const Operand& operand) {
        if (const auto* ref = std::get_if<Ref>(&operand)) visit({field, ref->name});
      },
  };
  ForEachOperand(operation, use);
}

std::map<std::string, int, std::less<>> CountReads(const Program& program) {
  std::map<std::string, int, std::less<>> reads;
  for (const Step& step : program.steps) {
    ForEachUse(step.operation, [&](const Use& use) {
      if (!use.shape_only) ++reads[std::string(use.name)];
    });
  }
  for (const Output& output : OutputsOf(program)) {
    if (!output.shape_only) ++reads[output.name];
  }
  return reads;
}

}  // namespace tensift
