#include "server/ops/scope.h"

#include <utility>

namespace tensift::ops {

void Scope::Define(const std::string& name, Tensor tensor) {
  if (reads(name) == 0) tensor.buffer = {};
  values_[name] = std::move(tensor);
}

int Scope::reads(const std::string& name) const {
  const auto found = reads_.find(name);
  return found == reads_.end() ? 0 : found->second;
}

Tensor Scope::Take(const Ref& ref) {
  Tensor& value = values_.at(ref.name);
  Tensor taken = value;
  if (--reads_.at(ref.name) == 0) value.buffer = {};
  return taken;
}

Value Scope::Take(const Operand& operand) {
  if (const auto* ref = std::get_if<Ref>(&operand)) return Take(*ref);
  return std::get<Scalar>(operand);
}

Tensor Scope::Header(const std::string& name) const {
  const Tensor& value = values_.at(name);
  return {value.dtype, value.shape};
}

}  // namespace tensift::ops
