// Each operation checks its operands, and queues the primitives that compute its result.
// proto/tensift/v1/operations.proto states the rules.
#pragma once

#include "core/program/operations.h"
#include "server/ops/context.h"
#include "server/ops/scope.h"

namespace tensift::ops {

// select.cc
absl::StatusOr<Tensor> Lower(const op::MaskedSelect& op, Scope& scope, Context& context);
absl::StatusOr<Tensor> Lower(const op::MaskedSelectGrad& op, Scope& scope, Context& context);

// assign.cc
absl::StatusOr<Tensor> Lower(const op::MaskedAssign& op, Scope& scope, Context& context);
absl::StatusOr<Tensor> Lower(const op::SetItem& op, Scope& scope, Context& context);

// blend.cc
absl::StatusOr<Tensor> Lower(const op::MaskedFill& op, Scope& scope, Context& context);
absl::StatusOr<Tensor> Lower(const op::MaskedScatter& op, Scope& scope, Context& context);
absl::StatusOr<Tensor> Lower(const op::Where& op, Scope& scope, Context& context);

// getitem.cc
absl::StatusOr<Tensor> Lower(const op::GetItem& op, Scope& scope, Context& context);

// reshape.cc
absl::StatusOr<Tensor> Lower(const op::ReshapeLike& op, Scope& scope, Context& context);
absl::StatusOr<Tensor> Lower(const op::Reshape& op, Scope& scope, Context& context);

// nonzero.cc
absl::StatusOr<Tensor> Lower(const op::Nonzero& op, Scope& scope, Context& context);
absl::StatusOr<Tensor> Lower(const op::CountNonzero& op, Scope& scope, Context& context);

// predicates.cc
absl::StatusOr<Tensor> Lower(const op::Compare& op, Scope& scope, Context& context);
absl::StatusOr<Tensor> Lower(const op::Logical& op, Scope& scope, Context& context);
absl::StatusOr<Tensor> Lower(const op::IsNan& op, Scope& scope, Context& context);
absl::StatusOr<Tensor> Lower(const op::IsFinite& op, Scope& scope, Context& context);

// arithmetic.cc
absl::StatusOr<Tensor> Lower(const op::Arithmetic& op, Scope& scope, Context& context);
absl::StatusOr<Tensor> Lower(const op::Cast& op, Scope& scope, Context& context);
absl::StatusOr<Tensor> Lower(const op::Full& op, Scope& scope, Context& context);

}  // namespace tensift::ops
