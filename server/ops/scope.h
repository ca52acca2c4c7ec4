#pragma once

#include <functional>
#include <map>
#include <string>
#include <variant>

#include "core/program/program.h"
#include "core/program/uses.h"

namespace tensift::ops {

// An operand, looked up.
using Value = std::variant<Tensor, Scalar>;

// The values of a running program. Each lets go of its elements at its last read, so memory is
// freed early, and a step that holds the only handle to an operand may overwrite it.
class Scope {
 public:
  explicit Scope(const Program& program) : reads_(CountReads(program)) {}

  void Define(const std::string& name, Tensor tensor);

  // How many reads of the value's elements are still to come.
  int reads(const std::string& name) const;

  // Each mention of a value in the program is good for one Take.
  Tensor Take(const Ref& ref);
  Value Take(const Operand& operand);

  // The dtype and shape alone.
  Tensor Header(const std::string& name) const;

 private:
  TensorMap values_;
  std::map<std::string, int, std::less<>> reads_;
};

}  // namespace tensift::ops
