#include "server/ops/selection.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <limits>
#include <optional>
#include <utility>

#include "server/ops/axes.h"
#include "server/ops/elementwise.h"
#include "server/ops/offsets.h"

namespace tensift::ops {
namespace {

// Python's slice.indices. Returns the first coordinate, and the range.
absl::StatusOr<std::pair<int64_t, Slicing::Range>> ApplySlice(const Slice& slice, int axis,
                                                              int64_t length) {
  const int64_t step = std::max(slice.step.value_or(1), -std::numeric_limits<int64_t>::max());
  if (step == 0) return Error(Reason::kInvalidValue, "a slice's step cannot be zero");
  const int64_t low = step < 0 ? -1 : 0;
  const int64_t high = length + low;
  const auto clamp = [&](std::optional<int64_t> bound, int64_t otherwise) {
    return bound ? std::clamp(*bound < 0 ? *bound + length : *bound, low, high) : otherwise;
  };
  const int64_t start = clamp(slice.start, step < 0 ? high : low);
  const int64_t stop = clamp(slice.stop, step < 0 ? low : high);
  const int64_t span = step < 0 ? start - stop : stop - start;
  if (span <= 0) return std::pair(0, Slicing::Range{0, axis});
  const int64_t size = (span - 1) / std::abs(step) + 1;
  return std::pair(start, Slicing::Range{size, axis, size == 1 ? 1 : step});
}

// The number of x's axes that an item other than an ellipsis indexes.
int AxesTaken(const IndexItem<Value>& item) {
  if (const auto* array = std::get_if<Value>(&item)) {
    return array->dtype() == DType::kBool ? array->rank() : 1;
  }
  const bool is_slice =
      std::holds_alternative<Slice>(item) || std::holds_alternative<ComputedSlice<Value>>(item);
  return is_slice || std::holds_alternative<int64_t>(item) ? 1 : 0;
}

// Returns the number of axes that are left for the ellipsis.
absl::StatusOr<int> CheckItems(const Shape& x, const Index<Value>& index) {
  if (index.size() > 2 * kMaxRank) {
    return Error(Reason::kInvalidIndex, "the index has ", index.size(), " items; the most is ",
                 2 * kMaxRank);
  }
  int taken = 0;
  int ellipses = 0;
  for (const IndexItem<Value>& item : index) {
    const auto* array = std::get_if<Value>(&item);
    if (array && KindOf(array->dtype()) >= Kind::kFloat) {
      return Error(Reason::kInvalidIndex, "index item ", &item - index.data(), " has dtype ",
                   array->dtype(), "; an index tensor must hold integers or bools");
    }
    ellipses += std::holds_alternative<Ellipsis>(item) ? 1 : 0;
    taken += AxesTaken(item);
  }
  if (ellipses > 1) {
    return Error(Reason::kInvalidIndex, "an index can have one ellipsis (...), not ", ellipses);
  }
  if (taken > std::ssize(x)) {
    return Error(Reason::kInvalidIndex, "too many indices: x shape ", FormatShape(x), " has ",
                 x.size(), " axes, but ", taken, " are indexed");
  }
  return x.size() - taken;
}

// Applies the items of an index from left to right.
class Resolver {
 public:
  Resolver(Context& context, const Shape& x, int spare_axes)
      : context_(context), shape_(x), spare_axes_(spare_axes), kept_{Shape(x.size(), 0)} {}

  absl::Status Apply(const Slice& slice) {
    ASSIGN_OR_RETURN(const auto sliced, ApplySlice(slice, next_axis_, shape_[next_axis_]));
    kept_.starts[next_axis_++] = sliced.first;
    return Keep(sliced.second);
  }

  // A rehearsal reads zero for each bound, and may then fail or fall short.
  absl::Status Apply(ComputedSlice<Value> slice) {
    const std::array known = {&slice.known.start, &slice.known.stop, &slice.known.step};
    for (size_t i = 0; i < known.size(); ++i) {
      const std::optional<Value>& bound = slice.computed[i];
      if (!bound) continue;
      if (bound->rank() > 0 || !IsInteger(bound->dtype())) {
        return Error(Reason::kWrongDtype, "a slice's bound must be one integer, not ",
                     bound->dtype(), " of shape ", FormatShape(bound->shape()));
      }
      ASSIGN_OR_RETURN(const Scalar number, ReadScalar(context_, *bound, Decides::kAnyShape));
      *known[i] = std::numeric_limits<int64_t>::max();  // For a uint64 that is larger still.
      StoreScalar(number, DType::kInt64, &**known[i]).IgnoreError();
    }
    return Apply(slice.known);
  }

  absl::Status Apply(Ellipsis /*unused*/) {
    for (; spare_axes_ > 0; --spare_axes_) kept_.axes.push_back(TakeAxis(shape_[next_axis_]));
    in_advanced_run_ = false;
    return absl::OkStatus();
  }

  absl::Status Apply(NewAxis /*unused*/) { return Keep({1}); }

  absl::Status Apply(int64_t integer) {
    const int64_t size = shape_[next_axis_];
    if (integer < -size || integer >= size) return IndexOutOfRange(integer, next_axis_, size);
    kept_.starts[next_axis_++] = integer < 0 ? integer + size : integer;
    NoteAdvanced();
    return absl::OkStatus();
  }

  absl::Status Apply(bool truth) {
    ASSIGN_OR_RETURN(Value mask, As(context_, Scalar(truth), kBit));
    return Apply(std::move(mask));
  }

  absl::Status Apply(Value array) {
    const int first_axis = next_axis_;
    if (array.dtype() == DType::kBool) {
      RETURN_IF_ERROR(CheckMaskCovers(array.shape(), shape_, first_axis));
      for (const int64_t size : array.shape()) indexed_.push_back(TakeAxis(size));
    } else if (array.rank() > 0) {
      indexed_.push_back(TakeAxis(shape_[next_axis_]));
    } else {
      return ApplyInteger(array);
    }
    arrays_.push_back({std::move(array), first_axis});
    NoteAdvanced();
    return absl::OkStatus();
  }

  // The arrays' axes stand where the first array or integer did, or first of all if any other item
  // comes between two of those.
  absl::StatusOr<Selection> Finish() && {
    RETURN_IF_ERROR(Apply(Ellipsis{}));
    int rank = 0;
    for (const IndexArray& array : arrays_) {
      rank = std::max(rank, array.is_mask() ? 1 : array.value.rank());
    }
    rank += std::ssize(kept_.axes);
    if (rank > kMaxRank) {
      return Error(Reason::kInvalidIndex, "the index makes ", rank, " axes; the most is ",
                   kMaxRank);
    }
    const size_t split = advanced_runs_ == 1 ? first_advanced_ : 0;
    kept_.axes.insert(kept_.axes.begin() + split, indexed_.begin(), indexed_.end());
    return Selection{std::move(kept_), std::move(arrays_), split, split + indexed_.size()};
  }

 private:
  // To NumPy a 0-d integer tensor is an integer.
  absl::Status ApplyInteger(const Value& array) {
    ASSIGN_OR_RETURN(const Tensor element, DenseAs(context_, array, {DType::kInt64}));
    ASSIGN_OR_RETURN(const int64_t integer,
                     context_.Read(element.buffer.data<int64_t>(), 0, Decides::kPlace));
    if (array.dtype() == DType::kUInt64 && integer < 0) {
      return IndexOutOfRange(static_cast<uint64_t>(integer), next_axis_, shape_[next_axis_]);
    }
    return Apply(integer);
  }

  Slicing::Range TakeAxis(int64_t size) { return {size, next_axis_++}; }

  absl::Status Keep(const Slicing::Range& range) {
    kept_.axes.push_back(range);
    in_advanced_run_ = false;
    return absl::OkStatus();
  }

  void NoteAdvanced() {
    if (std::exchange(in_advanced_run_, true)) return;
    if (++advanced_runs_ == 1) first_advanced_ = kept_.axes.size();
  }

  Context& context_;
  const Shape& shape_;
  int spare_axes_;
  int next_axis_ = 0;

  Slicing kept_;
  std::vector<Slicing::Range> indexed_;  // By the arrays.
  std::vector<IndexArray> arrays_;
  int advanced_runs_ = 0;  // Of neighbouring arrays and integers.
  bool in_advanced_run_ = false;
  size_t first_advanced_ = 0;  // The number of kept axes before the first run.
};

}  // namespace

Cover Selection::cover() const {
  const Shape shape = slicing.shape();
  const Shape& mask = arrays[0].value.shape();
  return {{shape.begin(), shape.begin() + outer_end},
          mask,
          {shape.begin() + inner_begin, shape.end()},
          mask};
}

absl::StatusOr<Index<Value>> TakeIndex(Context& context, Scope& scope, const Index<Ref>& index,
                                       bool unpack) {
  Index<Value> items = WithArrays<Value>(index, [&](const Ref& ref) { return scope.Take(ref); });
  if (!unpack) return items;
  const Value* rows = items.size() == 1 ? std::get_if<Value>(items.data()) : nullptr;
  if (rows == nullptr || rows->rank() == 0 || rows->shape()[0] > kMaxRank) {
    return Error(Reason::kInvalidIndex, "an index to unpack is one tensor of at most ", kMaxRank,
                 " rows");
  }
  Index<Value> unpacked;
  for (int64_t i = 0; i < rows->shape()[0]; ++i) {
    ASSIGN_OR_RETURN(Value row, Indexed(context, *rows, {i}));
    unpacked.emplace_back(std::move(row));
  }
  return unpacked;
}

absl::StatusOr<Selection> Resolve(Context& context, const Shape& x, Index<Value> index) {
  ASSIGN_OR_RETURN(const int spare_axes, CheckItems(x, index));
  Resolver resolver(context, x, spare_axes);
  for (IndexItem<Value>& item : index) {
    RETURN_IF_ERROR(std::visit([&](auto& kind) { return resolver.Apply(std::move(kind)); }, item));
  }
  return std::move(resolver).Finish();
}

}  // namespace tensift::ops
