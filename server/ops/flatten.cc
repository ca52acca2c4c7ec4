#include "server/ops/flatten.h"

#include <algorithm>
#include <tuple>
#include <utility>
#include <vector>

#include "server/ops/dense.h"
#include "server/ops/elementwise.h"

namespace tensift::ops {
namespace {

// The conjunction of those that there are.
std::optional<Formula> Both(const std::optional<Formula>& a, const std::optional<Formula>& b) {
  if (!a || !b) return a ? a : b;
  return Formula::Apply(kernels::Gate::kAnd, kBit, {*a, *b});
}

absl::StatusOr<Patch> Setting(const Slicing& range, const Scalar& element, Type type) {
  ASSIGN_OR_RETURN(const Formula constant, Formula::Of(element, type));
  return Patch{range, Patch::Everywhere{}, constant.Broadcast(range.shape())};
}

// `length` bits, which are true within a range of one axis. Unless that has gaps, they are written
// as whole words.
absl::StatusOr<Tensor> BitsWithin(Context& context, const Slicing& range, int64_t length) {
  using kernels::kWordBits;
  const auto [first, last] = range.Of(Layout::Contiguous(length)).Reach();
  const bool has_gaps = last - first >= range.axes[0].size;
  const Type type{has_gaps ? DType::kBool : DType::kUInt64};
  ASSIGN_OR_RETURN(const Formula zero, Formula::Of(false, type));
  Value::State state{zero.Broadcast({has_gaps ? length : CeilDiv(length, kWordBits)})};
  if (has_gaps) {
    ASSIGN_OR_RETURN(Patch inside, Setting(range, true, type));
    state.patches.push_back(std::move(inside));
    // Casting the patched value itself would flatten it, and so come back here.
    ASSIGN_OR_RETURN(Tensor bytes, Dense(context, Value(std::move(state))));
    return DenseAs(context, Value(std::move(bytes)), kBit);
  }

  const int64_t low = first / kWordBits;
  const int64_t high = last / kWordBits;
  const uint64_t from_first = ~uint64_t{0} << first % kWordBits;
  const uint64_t up_to_last = ~uint64_t{0} >> (kWordBits - 1 - last % kWordBits);
  for (const auto& [start, size, word] :
       {std::tuple(low, high - low + 1, ~uint64_t{0}),
        {low, 1, from_first},
        {high, 1, low == high ? from_first & up_to_last : up_to_last}}) {
    ASSIGN_OR_RETURN(Patch words, Setting({{start}, {{size, 0}}}, word, type));
    state.patches.push_back(std::move(words));
  }
  ASSIGN_OR_RETURN(const Tensor words, Dense(context, Value(std::move(state))));
  return Tensor{DType::kBool, {length}, words.buffer, /*bit_packed=*/true};
}

// A region of a value, and the way back from it to the whole.
class Region {
 public:
  Region(const Slicing& slicing, const Shape& whole) : slicing_(slicing) {
    for (int axis = 0; axis < std::ssize(whole); ++axis) {
      const auto* range = std::ranges::find(slicing.axes, axis, &Slicing::Range::source);
      const bool is_kept = range != slicing.axes.end();
      const bool is_full = is_kept && range->size == whole[axis] && range->step == 1;
      const auto place = static_cast<int>(range - slicing.axes.begin());
      back_.axes.push_back({whole[axis], is_full ? place : Slicing::kNone});
      if (is_full || whole[axis] == 1) continue;
      cuts_.push_back(
          {axis, {{StartOf(axis)}, {{is_kept ? range->size : 1, 0, is_kept ? range->step : 1}}}});
    }
  }

  // A formula of the whole that equals `part` within the region. Each of its Reads must be the
  // region's share of one of `known`, or else repeat along some axis of the whole.
  absl::StatusOr<std::optional<Formula>> Extend(Context& context, const Formula& part,
                                                absl::Span<const Formula> known) const {
    std::vector<Formula> views = part.Reads();
    for (Formula& view : views) {
      const auto extends = [&](const Formula& whole) {
        return whole.buffer().Shares(view.buffer()) && whole.type() == view.type() &&
               slicing_.Of(whole.layout()) == view.layout();
      };
      const auto* found = std::ranges::find_if(known, extends);
      std::optional<Formula> whole = found != known.end() ? *found : view.Sliced(back_);
      if (!extends(*whole)) {
        ASSIGN_OR_RETURN(whole, Padded(context, view));
      }
      if (!whole) return std::nullopt;
      view = *std::move(whole);
    }
    return part.WithReads(back_.shape(), views);
  }

  // Bits that say which positions of the whole lie within the region. Nothing if all do.
  absl::StatusOr<std::optional<Formula>> Within(Context& context) const {
    const Shape whole = back_.shape();
    std::optional<Formula> all;
    for (const auto& [axis, range] : cuts_) {
      ASSIGN_OR_RETURN(Tensor bits, BitsWithin(context, range, whole[axis]));
      bits.shape.resize(whole.size() - axis, 1);
      all = Both(all, Formula(std::move(bits)).Broadcast(whole));
    }
    return all;
  }

 private:
  struct Cut {
    int axis;
    Slicing range;  // Of that axis alone.
  };

  // A copy of `view` with zeros around it, broadcast to the whole. Nothing if that copy would be as
  // large as the whole.
  absl::StatusOr<std::optional<Formula>> Padded(Context& context, const Formula& view) const {
    const Shape whole = back_.shape();
    const Formula elements = view.Unbroadcast();
    Shape shape(whole.size(), 1);
    Slicing place{Shape(whole.size(), 0), slicing_.axes};
    for (size_t axis = 0; axis < place.axes.size(); ++axis) {
      Slicing::Range& range = place.axes[axis];
      if (elements.shape()[axis] == 1) {
        range = {1};
        continue;
      }
      shape[range.source] = whole[range.source];
      place.starts[range.source] = StartOf(range.source);
    }
    if (view.type().is_bit || shape == whole) return std::nullopt;
    ASSIGN_OR_RETURN(const Formula zero, Formula::Of(false, view.type()));
    Value::State state{zero.Broadcast(shape)};
    state.patches.push_back({place, Patch::Everywhere{}, elements});
    ASSIGN_OR_RETURN(Tensor padded, Dense(context, Value(std::move(state))));
    return Formula(std::move(padded)).Broadcast(whole);
  }

  int64_t StartOf(int axis) const {
    return axis < std::ssize(slicing_.starts) ? slicing_.starts[axis] : 0;
  }

  const Slicing& slicing_;
  Slicing back_;
  std::vector<Cut> cuts_;
};

}  // namespace

absl::StatusOr<std::optional<Formula>> Flattened(Context& context, Value::State& state) {
  if (!std::ranges::all_of(state.patches, &Patch::is_positional)) return std::nullopt;

  Formula flat = state.formula;
  for (Patch& patch : state.patches) {
    const Region region(patch.region, flat.shape());
    const std::vector<Formula> known = flat.Reads();
    ASSIGN_OR_RETURN(std::optional<Formula> values, region.Extend(context, patch.values, known));
    if (!values) return std::nullopt;
    std::optional<Formula> chosen;
    if (const auto* mask = std::get_if<Patch::UnderMask>(&patch.where)) {
      const Formula bits(kBit, mask->bits.buffer, mask->layout);
      ASSIGN_OR_RETURN(chosen, region.Extend(context, bits, {}));
      if (!chosen) return std::nullopt;
    }
    if (!patch.within) {
      ASSIGN_OR_RETURN(patch.within, region.Within(context));
    }
    chosen = Both(chosen, patch.within);
    flat = chosen ? Formula::Apply(kernels::Choose{}, flat.type(), {*chosen, *values, flat})
                  : *std::move(values);
    if (!flat.fits()) return std::nullopt;
  }
  return flat;
}

}  // namespace tensift::ops
