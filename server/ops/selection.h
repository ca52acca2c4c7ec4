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
  bool is_mask() const { return value.dtype() == DType::kBool; }
  // How many axes of x it indexes.
  int axis_count() const { return is_mask() ? value.rank() : 1; }

  Value value;
  int first_axis = 0;  // Of x, for messages.
};

// An index in two steps. `slicing` applies its integers, slices and new axes, and leaves the axes
// in three groups: outer ones, those that the arrays index, and inner ones. The arrays, if any,
// then broadcast together into axes that take the place of the middle group.
//
//   x[1:, [0, 2], 3] for x (4, 5, 6):  the slicing is x[1:, :, 3], with one outer axis
struct Selection {
  // Whether the arrays are one mask, which can be applied with no offsets.
  bool is_masked() const { return arrays.size() == 1 && arrays[0].is_mask(); }
  // Needs is_masked().
  Cover cover() const;

  Slicing slicing;
  std::vector<IndexArray> arrays;
  size_t outer_end = 0;  // Among the slicing's axes.
  size_t inner_begin = 0;
};

// `unpack` is as in op::GetItem.
absl::StatusOr<Index<Value>> TakeIndex(Context& context, Scope& scope, const Index<Ref>& index,
                                       bool unpack);

absl::StatusOr<Selection> Resolve(Context& context, const Shape& x, Index<Value> index);

// `x[index]`, in getitem.cc. `only_reduced` is as in PlannedStep.
absl::StatusOr<Value> Indexed(Context& context, const Value& x, Index<Value> index,
                              bool only_reduced = false);

}  // namespace tensift::ops
