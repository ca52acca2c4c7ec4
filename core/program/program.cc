#include "core/program/program.h"

namespace tensift {

std::string_view Version() { return TENSIFT_VERSION; }

std::string_view Name(const Operation& operation) {
  return std::visit([]<class Op>(const Op&) { return Op::kName; }, operation);
}

bool Computes(const Operation& operation) {
  return !std::holds_alternative<op::Load>(operation) &&
         !std::holds_alternative<op::Store>(operation) &&
         !std::holds_alternative<op::Recall>(operation);
}

}  // namespace tensift
