// Each operation checks its operands, and describes its result (value.h).
// proto/tensift/v1/operations.proto states the rules.
#pragma once

#include "core/program/operations.h"
#include "server/ops/context.h"
#include "server/ops/scope.h"

namespace tensift::ops {

// select.cc
absl::StatusOr<Value> Lower(const op::MaskedSelect& op, Scope& scope, Context& context);
absl::StatusOr<Value> Lower(const op::MaskedSelectGrad& op, Scope& scope, Context& context);

// assign.cc
absl::StatusOr<Value> Lower(const op::MaskedAssign& op, Scope& scope, Context& context);
absl::StatusOr<Value> Lower(const op::SetItem& op, Scope& scope, Context& context);

// blend.cc
absl::StatusOr<Value> Lower(const op::MaskedFill& op, Scope& scope, Context& context);
absl::StatusOr<Value> Lower(const op::MaskedScatter& op, Scope& scope, Context& context);
absl::StatusOr<Value> Lower(const op::Where& op, Scope& scope, Context& context);

// getitem.cc
absl::StatusOr<Value> Lower(const op::GetItem& op, Scope& scope, Context& context);

// reshape.cc
absl::StatusOr<Value> Lower(const op::ReshapeLike& op, Scope& scope, Context& context);
absl::StatusOr<Value> Lower(const op::Reshape& op, Scope& scope, Context& context);
absl::StatusOr<Value> Lower(const op::Measure& op, Scope& scope, Context& context);

// nonzero.cc
absl::StatusOr<Value> Lower(const op::Nonzero& op, Scope& scope, Context& context);
absl::StatusOr<Value> Lower(const op::CountNonzero& op, Scope& scope, Context& context);

// predicates.cc
absl::StatusOr<Value> Lower(const op::Compare& op, Scope& scope, Context& context);
absl::StatusOr<Value> Lower(const op::Logical& op, Scope& scope, Context& context);
absl::StatusOr<Value> Lower(const op::IsNan& op, Scope& scope, Context& context);
absl::StatusOr<Value> Lower(const op::IsFinite& op, Scope& scope, Context& context);

// arithmetic.cc
absl::StatusOr<Value> Lower(const op::Arithmetic& op, Scope& scope, Context& context);
absl::StatusOr<Value> Lower(const op::Cast& op, Scope& scope, Context& context);
absl::StatusOr<Value> Lower(const op::Full& op, Scope& scope, Context& context);

// routines/routines.cc
absl::StatusOr<Value> Lower(const op::Routine& op, Scope& scope, Context& context);

}  // namespace tensift::ops
