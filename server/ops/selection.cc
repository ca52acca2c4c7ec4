#include "server/ops/selection.h"

#include <algorithm>
#include <iterator>
#include <limits>
#include <optional>
#include <type_traits>
#include <utility>

#include "server/ops/axes.h"
#include "server/ops/convert.h"
#include "server/ops/offsets.h"

namespace tensift::ops {
namespace {

// Python's slice.indices. Returns the offset of the first element, and the new axis.
absl::StatusOr<Layout> ApplySlice(const Slice& slice, const Axis& axis) {
  const int64_t step = std::max(slice.step.value_or(1), -std::numeric_limits<int64_t>::max());
  if (step == 0) return Error(Reason::kInvalidValue, "a slice's step cannot be zero");
  const int64_t low = step < 0 ? -1 : 0;
  const int64_t high = axis.size + low;
  const auto clamp = [&](std::optional<int64_t> bound, int64_t otherwise) {
    return bound ? std::clamp(*bound < 0 ? *bound + axis.size : *bound, low, high) : otherwise;
  };
  const int64_t start = clamp(slice.start, step < 0 ? high : low);
  const int64_t stop = clamp(slice.stop, step < 0 ? low : high);
  const int64_t span = step < 0 ? start - stop : stop - start;
  if (span <= 0) return Layout{.axes = {{0, 0}}};
  const int64_t size = (span - 1) / std::abs(step) + 1;
  return Layout{start * axis.stride, {{size, size == 1 ? 0 : step * axis.stride}}};
}

// The number of x's axes that an item other than an ellipsis indexes.
int AxesTaken(const IndexItem<Tensor>& item) {
  if (const auto* array = std::get_if<Tensor>(&item)) {
    return array->dtype == DType::kBool ? array->rank() : 1;
  }
  return std::holds_alternative<int64_t>(item) || std::holds_alternative<Slice>(item) ? 1 : 0;
}

// Returns the number of axes that are left for the ellipsis.
absl::StatusOr<int> CheckItems(const Shape& x, const Index<Tensor>& index) {
  if (index.size() > 2 * kMaxRank) {
    return Error(Reason::kInvalidIndex, "the index has ", index.size(), " items; the most is ",
                 2 * kMaxRank);
  }
  int taken = 0;
  int ellipses = 0;
  for (const IndexItem<Tensor>& item : index) {
    const auto* array = std::get_if<Tensor>(&item);
    if (array && KindOf(array->dtype) >= Kind::kFloat) {
      return Error(Reason::kInvalidIndex, "index item ", &item - index.data(), " has dtype ",
                   array->dtype, "; an index tensor must hold integers or bools");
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
      : context_(context), shape_(x), x_(LayoutOf(x)), spare_axes_(spare_axes) {}

  absl::Status Apply(const Slice& slice) {
    ASSIGN_OR_RETURN(const Layout sliced, ApplySlice(slice, x_.axes[next_axis_++]));
    return Keep(sliced);
  }

  absl::Status Apply(Ellipsis /*unused*/) { return Keep(TakeAxes(std::exchange(spare_axes_, 0))); }

  absl::Status Apply(NewAxis /*unused*/) { return Keep({.axes = {{1, 0}}}); }

  absl::Status Apply(int64_t integer) {
    const Axis& axis = x_.axes[next_axis_];
    if (integer < -axis.size || integer >= axis.size) {
      return IndexOutOfRange(integer, next_axis_, axis.size);
    }
    kept_.offset += (integer < 0 ? integer + axis.size : integer) * axis.stride;
    ++next_axis_;
    NoteAdvanced();
    return absl::OkStatus();
  }

  absl::Status Apply(bool truth) {
    ASSIGN_OR_RETURN(Tensor mask, context_.Constant(truth, DType::kBool));
    return Apply(std::move(mask));
  }

  absl::Status Apply(Tensor array) {
    const int first_axis = next_axis_;
    if (array.dtype == DType::kBool) {
      RETURN_IF_ERROR(CheckMaskCovers(array.shape, shape_, first_axis));
      Layout covered = Cover(TakeAxes(array.rank()), 0, array.shape).covered;
      arrays_.push_back({std::move(array), first_axis, std::move(covered)});
    } else if (array.rank() > 0) {
      arrays_.push_back({std::move(array), first_axis, TakeAxes(1)});
    } else {
      return ApplyInteger(std::move(array));
    }
    NoteAdvanced();
    return absl::OkStatus();
  }

  // The arrays' axes stand where the first array or integer did, or first of all if any other item
  // comes between two of those.
  absl::StatusOr<Selection> Finish() && {
    RETURN_IF_ERROR(Apply(Ellipsis{}));
    int rank = 0;
    for (const IndexArray& array : arrays_) {
      rank = std::max(rank, array.tensor.dtype == DType::kBool ? 1 : array.tensor.rank());
    }
    rank += std::ssize(kept_.axes);
    if (rank > kMaxRank) {
      return Error(Reason::kInvalidIndex, "the index makes ", rank, " axes; the most is ",
                   kMaxRank);
    }
    const size_t split = advanced_runs_ == 1 ? first_advanced_ : 0;
    Selection selection{AxesOf(kept_, 0, split), std::move(arrays_),
                        AxesOf(kept_, split, kept_.axes.size())};
    selection.outer.offset = kept_.offset;
    return selection;
  }

 private:
  // To NumPy a 0-d integer tensor is an integer.
  absl::Status ApplyInteger(Tensor array) {
    const bool is_unsigned = array.dtype == DType::kUInt64;
    ASSIGN_OR_RETURN(array, As(context_, std::move(array), DType::kInt64));
    ASSIGN_OR_RETURN(const int64_t integer, context_.Read(array.buffer.data<int64_t>(), 0));
    if (is_unsigned && integer < 0) {
      return IndexOutOfRange(static_cast<uint64_t>(integer), next_axis_, shape_[next_axis_]);
    }
    return Apply(integer);
  }

  Layout TakeAxes(int count) {
    next_axis_ += count;
    return AxesOf(x_, next_axis_ - count, next_axis_);
  }

  absl::Status Keep(const Layout& axes) {
    kept_ = Join(kept_, axes);
    in_advanced_run_ = false;
    return absl::OkStatus();
  }

  void NoteAdvanced() {
    if (std::exchange(in_advanced_run_, true)) return;
    if (++advanced_runs_ == 1) first_advanced_ = kept_.axes.size();
  }

  Context& context_;
  const Shape& shape_;
  const Layout x_;
  int spare_axes_;
  int next_axis_ = 0;

  Layout kept_;
  std::vector<IndexArray> arrays_;
  int advanced_runs_ = 0;  // Of neighbouring arrays and integers.
  bool in_advanced_run_ = false;
  size_t first_advanced_ = 0;  // The number of kept axes before the first run.
};

}  // namespace

Index<Tensor> TakeIndex(Scope& scope, const Index<Ref>& index) {
  Index<Tensor> taken;
  const auto take = [&]<class Item>(const Item& item) {
    if constexpr (std::is_same_v<Item, Ref>) {
      taken.emplace_back(scope.Take(item));
    } else {
      taken.emplace_back(item);
    }
  };
  for (const IndexItem<Ref>& item : index) std::visit(take, item);
  return taken;
}

absl::StatusOr<Selection> Resolve(Context& context, const Shape& x, Index<Tensor> index) {
  ASSIGN_OR_RETURN(const int spare_axes, CheckItems(x, index));
  Resolver resolver(context, x, spare_axes);
  for (IndexItem<Tensor>& item : index) {
    RETURN_IF_ERROR(std::visit([&](auto& kind) { return resolver.Apply(std::move(kind)); }, item));
  }
  return std::move(resolver).Finish();
}

}  // namespace tensift::ops
