// What a step yields. A value is computed only once something needs its elements in memory, which
// makes it *dense* (dense.h). Until then it is a formula, and perhaps one of two things more:
//
// - A *filter* says that only the formula's elements under a mask count, as in `t[m]`. So
//   `t[m] + 1` is a filtered `t + 1`, and `t[m] = ` can write that without gathering anything.
// - *Patches* are writes that have not been made. If the formula is a resident tensor and the value
//   is stored back, they are made in that tensor's own buffer when the request commits.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <variant>
#include <vector>

#include "absl/functional/function_ref.h"
#include "kernels/primitives.h"
#include "server/ops/cover.h"
#include "server/ops/formula.h"

namespace tensift::ops {

struct CountedMask {
  // For a primitive that reads the bits in the order of `layout`.
  kernels::Mask Over(Layout layout) const {
    return {{bits.buffer.data<uint64_t>(), std::move(layout)}, counts.buffer.data<int64_t>()};
  }

  Tensor bits;
  Tensor counts;  // As CountBits makes them.
  int64_t trues = 0;
};

// The formula has the shape `cover.Whole()`, and the value `cover.Selected(mask.trues)`, which is
// not empty.
struct Filter {
  bool Matches(const Cover& other, const Tensor& bits) const {
    return cover == other && mask.bits.buffer.Shares(bits.buffer);
  }

  Cover cover;
  CountedMask mask;
};

// Elements at outer + offsets + inner, as in kernels::Picks.
struct Picked {
  Shape shape() const;
  // Where each pick lies but for its offset, in that shape.
  Layout WithoutOffsets() const;
  kernels::Picks picks() const {
    return {outer, offsets.buffer.data<int64_t>(), offsets.size(), inner};
  }

  Layout outer;
  Tensor offsets;
  Layout inner;
  int64_t span = 1;  // Any two offsets differ by less.
  bool distinct = false;
};

// One write, of at least one element. `values` have the patched value's dtype, and are not bits.
struct Patch {
  // In these two, `values` have the region's shape.
  struct Everywhere {};
  struct UnderMask {
    Tensor bits;
    Layout layout;  // Of the bits, in the region's shape.
  };
  // The region is one run, and `values` are dense, with one for each true bit.
  struct InOrder {
    CountedMask mask;
    Layout layout;
  };

  // Whether it takes its values at the positions that it writes.
  bool is_positional() const {
    return std::holds_alternative<Everywhere>(where) || std::holds_alternative<UnderMask>(where);
  }

  Slicing region;  // Nothing outside it changes.
  // With Picked, which counts from the value's first element, `values` are a view of its shape.
  std::variant<Everywhere, UnderMask, InOrder, Picked> where;
  Formula values;
  // Bits that say which of the value's positions lie in the region, once flatten.h has made them.
  std::optional<Formula> within;
};

// Copies of a value are one value: once any has been made dense, all are.
class Value {
 public:
  // How the elements are had. It changes, but they never do.
  struct State {
    // Each handle to a buffer that computing the value needs.
    void ForEachHandle(absl::FunctionRef<void(const Buffer&)> visit) const;
    int64_t HandlesTo(const Buffer& buffer) const;

    Formula formula;
    std::optional<Filter> filter;
    std::vector<Patch> patches;  // In order. None if there is a filter, or a formula of bits.
    // What has been worked out for using the value as a mask.
    std::optional<Tensor> bits;
    std::optional<Tensor> counts;
    // Bits that say which elements count. Only a step that is `only_reduced` makes them.
    std::optional<Formula> where;
  };

  explicit Value(State state) : shared_(std::make_shared<Shared>(std::move(state))) {}
  explicit Value(Formula formula) : Value(State{std::move(formula)}) {}
  explicit Value(Tensor tensor) : Value(Formula(std::move(tensor))) {}

  Type type() const { return state().formula.type(); }
  DType dtype() const { return type().dtype; }
  const Shape& shape() const { return shared_->shape; }
  int rank() const { return static_cast<int>(shape().size()); }
  int64_t size() const { return ElementCount(shape()); }

  State& state() const { return shared_->state; }

 private:
  struct Shared {
    explicit Shared(State given)
        : state(std::move(given)),
          shape(state.filter ? state.filter->cover.Selected(state.filter->mask.trues)
                             : state.formula.shape()) {}

    State state;
    const Shape shape;
  };

  std::shared_ptr<Shared> shared_;
};

}  // namespace tensift::ops
