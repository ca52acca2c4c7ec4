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
    return DenseAs(context, Value(std::move(state)), kBit);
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
      const int64_t start = axis < std::ssize(slicing.starts) ? slicing.starts[axis] : 0;
      cuts_.push_back(
          {axis, {{start}, {{is_kept ? range->size : 1, 0, is_kept ? range->step : 1}}}});
    }
  }

  // A formula of the whole that equals `part` within the region. Each of its Reads must be the
  // region's share of one of `known`, or else not move along an axis that the region cuts.
  std::optional<Formula> Extend(const Formula& part, absl::Span<const Formula> known) const {
    std::vector<Formula> views = part.Reads();
    for (Formula& view : views) {
      const auto extends = [&](const Formula& whole) {
        return whole.buffer().Shares(view.buffer()) && whole.type() == view.type() &&
               slicing_.Of(whole.layout()) == view.layout();
      };
      const auto* found = std::ranges::find_if(known, extends);
      const Formula whole = found != known.end() ? *found : view.Sliced(back_);
      if (!extends(whole)) return std::nullopt;
      view = whole;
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
    std::optional<Formula> values = region.Extend(patch.values, known);
    if (!values) return std::nullopt;
    std::optional<Formula> chosen;
    if (const auto* mask = std::get_if<Patch::UnderMask>(&patch.where)) {
      chosen = region.Extend(Formula(kBit, mask->bits.buffer, mask->layout), {});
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
