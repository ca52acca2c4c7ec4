#include "server/ops/overwrite.h"

#include <algorithm>
#include <utility>

#include "core/base/overloaded.h"
#include "server/ops/dense.h"
#include "server/ops/flatten.h"

namespace tensift::ops {
namespace {

// Effort is counted in instructions on one element, which take up to about a nanosecond each.
// Writes to a resident tensor may take this much beyond one pass.
constexpr double kSpareEffort = 1 << 28;
// That of writing where an index says, which misses the cache.
constexpr double kPickEffort = 8;

// Where a patch reads more than this share of a tensor after another has changed it, one pass over
// the whole is better than a copy.
constexpr double kLargeShare = 1.0 / 16;

bool MayMeet(const Formula& a, const Formula& b) {
  if (!a.buffer().Shares(b.buffer())) return false;
  return Width(a.type().dtype) != Width(b.type().dtype) || MayOverlap(a.layout(), b.layout());
}

// Whether two views name one element at each position.
bool Coincide(const Formula& a, const Formula& b) {
  return a.buffer().Shares(b.buffer()) && Width(a.type().dtype) == Width(b.type().dtype) &&
         a.layout().Merged() == b.layout().Merged();
}

// All that turns `target` into the value.
std::vector<Patch> PatchesFor(const Formula& target, const Value::State& value) {
  std::vector<Patch> patches = value.patches;
  if (!value.formula.is_view() || !Coincide(value.formula, target)) {
    patches.insert(patches.begin(),
                   {Slicing::All(target.shape()), Patch::Everywhere{}, value.formula});
  }
  return patches;
}

// Whether a patch reads much of what an earlier one writes.
bool AreEntangled(const Formula& target, const std::vector<Patch>& patches) {
  for (auto patch = patches.begin(); patch != patches.end(); ++patch) {
    for (const Formula& view : patch->values.Reads()) {
      const auto changes = [&](const Patch& earlier) {
        return MayMeet(target.Sliced(earlier.region), view);
      };
      const bool is_large = view.Unbroadcast().size() > kLargeShare * target.size();
      if (is_large && std::any_of(patches.begin(), patch, changes)) return true;
    }
  }
  return false;
}

// The patches' effort beyond one pass: the longest of their tapes over the target, or the costliest
// of them alone.
double ExcessOf(const Formula& target, const std::vector<Patch>& patches) {
  double total = 0;
  double one_pass = 0;
  for (const Patch& patch : patches) {
    double length = 0;
    for (const auto& one : patch.values.tape()) length += kernels::EffortOf(one.action, one.type);
    const auto* picked = std::get_if<Picked>(&patch.where);
    const double effort = picked ? patch.values.size() + kPickEffort * picked->offsets.size()
                                 : length * ElementCount(patch.region.shape());
    total += effort;
    one_pass = std::max({one_pass, effort, length * target.size()});
  }
  return total - one_pass;
}

}  // namespace

absl::Status Overwrites::Add(Context& context, const Tensor& target, const Value::State& value) {
  if (target.size() == 0) return absl::OkStatus();
  for (Patch& patch : PatchesFor(Formula(target), value)) {
    RETURN_IF_ERROR(Prepare(context, target, std::move(patch)));
  }
  return absl::OkStatus();
}

bool Overwrites::Changes(const Buffer& buffer) const {
  return std::ranges::any_of(placed_,
                             [&](const Placed& one) { return one.region.buffer().Shares(buffer); });
}

absl::Status Overwrites::Prepare(Context& context, const Tensor& target, Patch patch) {
  const Formula region = Formula(target).Sliced(patch.region);
  Formula& values = patch.values;
  ASSIGN_OR_RETURN(values, Protected(context, patch, region));
  if (values.is_view() && Coincide(values, region)) return absl::OkStatus();
  if (values.is_plain()) {
    ASSIGN_OR_RETURN(values, Viewed(context, values));
  }
  if (auto* picked = std::get_if<Picked>(&patch.where)) {
    const Formula offsets(picked->offsets);
    if (IsChanged(offsets) || MayMeet(offsets, region)) {
      ASSIGN_OR_RETURN(picked->offsets, Computed(context, offsets));
    }
  }

  const int width = Width(target.dtype);
  std::byte* const x = target.buffer.data();
  std::byte* const first = target.buffer.data(region.layout().offset * width);
  const Overloaded lower{
      [&](Patch::Everywhere) -> kernels::Primitive {
        if (values.is_view()) return kernels::Copy{width, SourceOf(values), x, region.layout()};
        return kernels::Evaluate{values.tape(), x, region.layout()};
      },
      [&](const Patch::UnderMask& mask) -> kernels::Primitive {
        const kernels::Bits bits{mask.bits.buffer.data<uint64_t>(), mask.layout};
        if (values.is_view() && region.layout().Merged().IsRun()) {
          return kernels::Blend{width, SourceOf(values), bits, first};
        }
        return kernels::Evaluate{values.tape(), x, region.layout(), bits};
      },
      [&](const Patch::InOrder& order) -> kernels::Primitive {
        return kernels::Expand{width, values.buffer().data(), order.mask.Over(order.layout), first};
      },
      [&](const Picked& at) -> kernels::Primitive {
        return kernels::Scatter{width, SourceOf(values), at.picks(), x, at.span, at.distinct};
      },
  };
  kernels::Primitive primitive = std::visit(lower, patch.where);
  ASSIGN_OR_RETURN(scratch_.emplace_back(), context.Prepare(primitive));
  writes_.push_back({std::move(primitive), scratch_.back().data()});
  placed_.push_back({region, std::move(patch)});
  return absl::OkStatus();
}

// The patch's values, reading nothing that has changed by the time that it is read. Either the
// Reads at risk are copied or the values are computed, whichever is smaller.
absl::StatusOr<Formula> Overwrites::Protected(Context& context, const Patch& patch,
                                              const Formula& region) {
  const auto is_at_risk = [&](const Formula& view) {
    if (IsChanged(view)) return true;
    return MayMeet(view, region) && !(patch.is_positional() && Coincide(view, region));
  };
  std::vector<Formula> views = patch.values.Reads();
  int64_t at_risk = 0;
  for (const Formula& view : views) at_risk += is_at_risk(view) ? view.Unbroadcast().size() : 0;
  if (at_risk == 0) return patch.values;
  if (at_risk >= patch.values.Unbroadcast().size()) return Detached(context, patch.values);
  for (Formula& view : views) {
    if (!is_at_risk(view)) continue;
    ASSIGN_OR_RETURN(view, Detached(context, view));
  }
  return patch.values.WithReads(patch.values.shape(), views);
}

bool Overwrites::IsChanged(const Formula& view) const {
  return std::ranges::any_of(placed_, [&](const Placed& one) { return MayMeet(one.region, view); });
}

absl::StatusOr<std::optional<Value::State>> InPlace(Context& context, const Tensor& target,
                                                    const Value& value) {
  Value::State state{value.state().formula, {}, value.state().patches};
  if (value.state().filter || value.type() != Type{target.dtype} || value.size() != target.size()) {
    return std::nullopt;
  }
  const Formula whole({target.dtype, value.shape(), target.buffer});
  const auto is_whole = [&](const Formula& view) { return Coincide(view, whole); };
  if (std::ranges::none_of(state.formula.Reads(), is_whole)) return std::nullopt;

  const std::vector<Patch> patches = PatchesFor(whole, state);
  const bool is_long = ExcessOf(whole, patches) > kSpareEffort;
  if (is_long || AreEntangled(whole, patches)) {
    ASSIGN_OR_RETURN(std::optional<Formula> flat, Flattened(context, state));
    if (flat) return Value::State{*std::move(flat)};
  }
  if (is_long) return std::nullopt;
  return state;
}

}  // namespace tensift::ops
