// Adding rows to a resident tensor.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "core/program/resident.h"
#include "server/ops/context.h"
#include "server/ops/value.h"

namespace tensift::ops {

// A resident tensor, as an append finds it.
struct Appendable {
  Tensor tensor;  // It has its buffer only if the request may write into that.
  // The most bytes to which the request can lengthen that buffer without a copy.
  int64_t capacity = 0;
  // The memory that a new buffer of a given size takes. Later appends may fill all of that.
  std::function<int64_t(int64_t bytes)> footprint;
};

// A resident tensor, as an append leaves it.
struct Grown {
  // Whether the tensor still has its old buffer, which the commit must lengthen and then Finish.
  bool is_pending() const { return !tensor.has_elements(); }
  int64_t old_size() const { return tensor.size() - rows.size(); }
  RowRange range() const { return {tensor.shape[0] - rows.shape[0], tensor.shape[0]}; }

  // Copies the rows to the tensor's end.
  absl::Status Finish(Context& context) const;

  Tensor tensor;
  Tensor rows;  // Of the tensor's dtype.
};

// Checks and casts the rows. The tensor that it returns has the buffer of `old`.
absl::StatusOr<Grown> Append(Context& context, std::string_view name, const Tensor& old,
                             const Value& rows);

// Gives the tensor a new buffer, of which it takes the start, and fills that.
absl::Status Rehouse(Context& context, const Tensor& old, int64_t bytes, Grown& grown);

}  // namespace tensift::ops
