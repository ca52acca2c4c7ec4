#include "server/ops/flatten.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "server/ops/dense.h"

namespace tensift::ops {
namespace {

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

  // For each axis that the region cuts, bits that say which coordinates lie within it.
  absl::StatusOr<std::vector<Formula>> Bounds(Context& context) const {
    const Shape whole = back_.shape();
    std::vector<Formula> bounds;
    for (const auto& [axis, range] : cuts_) {
      ASSIGN_OR_RETURN(const Formula no, Formula::Of(false, {DType::kBool}));
      ASSIGN_OR_RETURN(const Formula yes, Formula::Of(true, {DType::kBool}));
      const Patch inside{range, Patch::Everywhere{}, yes.Broadcast(range.shape())};
      ASSIGN_OR_RETURN(Tensor flags,
                       Dense(context, Value({no.Broadcast({whole[axis]}), {}, {inside}})));
      flags.shape.resize(whole.size() - axis, 1);
      ASSIGN_OR_RETURN(Tensor bits,
                       Computed(context, Formula::Apply(kernels::Cast{}, kBit, {Formula(flags)})));
      bounds.push_back(Formula(std::move(bits)).Broadcast(whole));
    }
    return bounds;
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

absl::StatusOr<std::optional<Formula>> Flattened(Context& context, const Value::State& state) {
  if (!std::ranges::all_of(state.patches, &Patch::is_positional)) return std::nullopt;

  Formula flat = state.formula;
  for (const Patch& patch : state.patches) {
    const Region region(patch.region, flat.shape());
    const std::vector<Formula> known = flat.Reads();
    std::optional<Formula> values = region.Extend(patch.values, known);
    if (!values) return std::nullopt;
    std::optional<Formula> chosen;
    if (const auto* mask = std::get_if<Patch::UnderMask>(&patch.where)) {
      chosen = region.Extend(Formula(kBit, mask->bits.buffer, mask->layout), {});
      if (!chosen) return std::nullopt;
    }
    ASSIGN_OR_RETURN(const std::vector<Formula> bounds, region.Bounds(context));
    for (const Formula& bound : bounds) {
      chosen = chosen ? Formula::Apply(kernels::Gate::kAnd, kBit, {*chosen, bound}) : bound;
    }
    flat = chosen ? Formula::Apply(kernels::Choose{}, flat.type(), {*chosen, *values, flat})
                  : *std::move(values);
    if (!flat.fits()) return std::nullopt;
  }
  return flat;
}

}  // namespace tensift::ops
