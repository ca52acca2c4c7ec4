#include "core/program/program.h"

#include <algorithm>

namespace tensift {

std::string_view Version() { return TENSIFT_VERSION; }

std::string_view Name(const Operation& operation) {
  return std::visit([]<class Op>(const Op&) { return Op::kName; }, operation);
}

VersionMap VersionsOf(const Reply& reply) {
  VersionMap versions;
  for (const Resident& resident : reply.residents) versions[resident.name] = resident.version;
  return versions;
}

bool Computes(const Operation& operation) {
  return !std::holds_alternative<op::Load>(operation) &&
         !std::holds_alternative<op::Recall>(operation) && !WrittenName(operation);
}

const std::string* WrittenName(const Operation& operation) {
  if (const auto* store = std::get_if<op::Store>(&operation)) return &store->name;
  if (const auto* append = std::get_if<op::Append>(&operation)) return &append->name;
  return nullptr;
}

bool Writes(const Program& program) {
  return (program.text && program.text->writes) ||
         std::ranges::any_of(program.steps, WrittenName, &Step::operation);
}

}  // namespace tensift
