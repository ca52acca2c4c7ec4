// To NumPy `& | ^ ~` are bitwise, while the server's step is logical. The two agree on bools alone,
// so those operators refuse any other dtype rather than give `flags & 4` a different meaning.
#pragma once

#include "absl/status/status.h"
#include "client/cpp/expression.h"
#include "tensor/program.h"

namespace tensift {

// `operand` if it is bool, and else a refusal. Only the request itself can tell what dtype a
// resident tensor has by then, so the refusal may be the server's.
Expr CheckedMask(const Expr& operand);

// Rewords the server's refusal of such a check in `program`. Leaves any other alone.
absl::Status ExplainMaskCheck(const Program& program, const absl::Status& refusal);

}  // namespace tensift
