// NumPy's indexing rules: which elements `x[index]` names, and in what shape.
#pragma once

#include <vector>

#include "core/program/index.h"
#include "server/ops/context.h"
#include "server/ops/mask.h"
#include "server/ops/scope.h"

namespace tensift::ops {

// An integer or bool tensor of an index. True and False are bool tensors over no axes.
struct IndexArray {
  Tensor tensor;
  int first_axis = 0;
  Layout axes;  // Those of x that it indexes.
};

// An index with its integers, slices and new axes applied. The arrays, if any, broadcast together
// into axes that stand between `outer` and `inner`.
//
//   x[1:, [0, 2], 3] for x (4, 5, 6):  outer {3, 30} at offset 33, one array over {5, 6}
struct Selection {
  // Whether the arrays are one mask, which can be applied with no offsets.
  bool is_masked() const { return arrays.size() == 1 && arrays[0].tensor.dtype == DType::kBool; }
  // Needs is_masked().
  MaskedView View() const { return {outer, arrays[0].axes, inner, arrays[0].tensor.shape}; }

  Layout outer;
  std::vector<IndexArray> arrays;
  Layout inner;
};

Index<Tensor> TakeIndex(Scope& scope, const Index<Ref>& index);

absl::StatusOr<Selection> Resolve(Context& context, const Shape& x, Index<Tensor> index);

}  // namespace tensift::ops
