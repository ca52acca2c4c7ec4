#include "tensor/program.h"

namespace tensift {

std::string_view Version() { return TENSIFT_VERSION; }

std::string_view Name(const Operation& operation) {
  return std::visit([]<class Op>(const Op&) { return Op::kName; }, operation);
}

}  // namespace tensift
