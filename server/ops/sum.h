#pragma once

#include "core/tensor/layout.h"
#include "server/ops/context.h"

namespace tensift::ops {

// The dtype that elements of `dtype` are cast to before Sum takes them.
DType SummableDType(DType dtype);

// For each position of `kept`, the sum of the unpacked `x` over the positions of `summed`, in the
// one order that every back end follows.
absl::StatusOr<Tensor> Sum(Context& context, Tensor x, Layout kept, Layout summed);

}  // namespace tensift::ops
