// Sorting and searching real numbers. NaN comes last in either direction, whatever its sign.
#pragma once

#include <cstdint>
#include <vector>

#include "server/ops/term.h"

namespace tensift::ops {

struct Ordering {
  bool descending = false;
  std::vector<int64_t> ranks;  // As in kernels::Sort, but in any order, and perhaps repeated.
};

// Refuses complex numbers.
absl::Status CheckOrdered(const Term& x);

// x, sorted along its last axis. Each element keeps its bits, and zeros come in any order.
Term Sorted(const Term& x, Ordering ordering = {});

// The positions along the last axis that sort x. Elements that tie stay in order.
Term SortingOrder(const Term& x, Ordering ordering = {});

// Finds where numbers belong in a sorted 1-d tensor, once both have one dtype.
class Searcher {
 public:
  Searcher(const Term& sorted, DType dtype);

  // It must be computed while this lives: see Formula::RampOver.
  Term CountBefore(const Term& x, bool counts_equals) const;

 private:
  DType dtype_;
  absl::StatusOr<Tensor> sorted_;
};

// x[..., indices] for each row on its own, as in take_along_axis. The indices are in range.
Term TakeFromRows(const Term& x, const Term& indices);

}  // namespace tensift::ops
