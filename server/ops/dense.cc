#include "server/ops/dense.h"

#include <algorithm>
#include <utility>

#include "server/ops/axes.h"
#include "server/ops/flatten.h"
#include "server/ops/overwrite.h"

namespace tensift::ops {
namespace {

// The primitive that writes the formula to `out`. Plain moves have faster ones than Evaluate.
kernels::Primitive Filling(const Formula& formula, void* out) {
  const Layout run = Layout::Contiguous(formula.size());
  const Type type = formula.type();
  if (formula.is_view() && !type.is_bit) {
    return kernels::Copy{Width(type.dtype), SourceOf(formula), out, run};
  }
  const kernels::Tape& tape = formula.tape();
  const auto* read = std::get_if<kernels::Read>(&tape[0].action);
  if (read && tape.size() == 2 && std::holds_alternative<kernels::Cast>(tape[1].action) &&
      read->layout.Merged() == run) {
    if (type.is_bit) {
      return kernels::PackBits{tape[0].type.dtype, read->data, run.size(),
                               static_cast<uint64_t*>(out)};
    }
    if (tape[0].type.is_bit) {
      return kernels::UnpackBits{static_cast<const uint64_t*>(read->data), run.size(),
                                 static_cast<uint8_t*>(out)};
    }
  }
  return kernels::Evaluate{tape, out, run};
}

absl::Status Fill(Context& context, const Formula& formula, const Tensor& out) {
  if (out.size() == 0) return absl::OkStatus();
  if (!formula.is_constant() || out.bit_packed) {
    return context.Launch(Filling(formula, out.buffer.data()));
  }
  ASSIGN_OR_RETURN(const Formula view, Viewed(context, formula));
  return context.Launch(Filling(view, out.buffer.data()));
}

absl::Status Overwrite(Context& context, const Tensor& target, const Value::State& state) {
  Overwrites overwrites;
  RETURN_IF_ERROR(overwrites.Add(context, target, state));
  for (const kernels::Launchable& write : overwrites.writes()) context.Launch(write);
  return absl::OkStatus();
}

// `view` is not of bits.
absl::Status Compress(Context& context, const Formula& view, const Filter& filter,
                      const Tensor& out) {
  return context.Launch(kernels::Compress{Width(out.dtype), SourceOf(view),
                                          filter.mask.Over(filter.cover.BitLayout()),
                                          out.buffer.data()});
}

// Whether a view of the filter's whole shape has the same elements under each bit.
bool IsSameForEach(const Formula& view, const Cover& cover) {
  const Layout covered =
      AxesOf(view.layout(), cover.outer.size(), cover.outer.size() + cover.covered.size());
  return std::ranges::all_of(covered.axes, [](const Axis& axis) { return axis.stride == 0; });
}

// The selected elements of such a view, as a view of the same type.
absl::StatusOr<Formula> Compressed(Context& context, const Formula& view, const Filter& filter) {
  const auto& [cover, mask] = filter;
  const Shape selected = cover.Selected(mask.trues);
  if (IsSameForEach(view, cover)) {
    Slicing same = Slicing::All(view.shape());
    auto* const covered = same.axes.begin() + cover.outer.size();
    same.axes.insert(same.axes.erase(covered, covered + cover.covered.size()),
                     Slicing::Range{selected[cover.outer.size()]});
    return view.Sliced(same);
  }
  ASSIGN_OR_RETURN(const Formula elements, Viewed(context, view));  // Compress moves no bits.
  ASSIGN_OR_RETURN(Tensor out, context.Allocate(elements.type(), selected));
  RETURN_IF_ERROR(Compress(context, elements, filter, out));
  if (!view.type().is_bit) return Formula(std::move(out));
  return Detached(context, Formula::Apply(kernels::Cast{}, kBit, {Formula(std::move(out))}));
}

// The memory that Compressed takes for each of the views, if it selects `selected` elements.
double CompressedBytes(absl::Span<const Formula> views, const Cover& cover, double selected) {
  double bytes = 0;
  for (const Formula& view : views) {
    if (IsSameForEach(view, cover)) continue;
    bytes += selected * Width(view.type().dtype);
    if (view.type().is_bit) bytes += static_cast<double>(view.Unbroadcast().size());
  }
  return bytes;
}

// Selects from each Read, so that the rest of the tape runs on the selected elements alone. If
// computing every element first takes less memory, as for a sum of many tensors, it does that.
absl::Status RemoveFilter(Context& context, const Value& value) {
  Value::State& state = value.state();
  if (!state.filter) return absl::OkStatus();
  const auto selected = static_cast<double>(value.size());
  const double computed_first =
      (static_cast<double>(state.formula.Unbroadcast().size()) + selected) * Width(value.dtype());
  if (!state.formula.is_plain() &&
      computed_first < CompressedBytes(state.formula.Reads(), state.filter->cover, selected)) {
    ASSIGN_OR_RETURN(state.formula, Detached(context, state.formula));
  }
  std::vector<Formula> views = state.formula.Reads();
  for (Formula& view : views) {
    ASSIGN_OR_RETURN(view, Compressed(context, view, *state.filter));
  }
  state.formula = state.formula.WithReads(value.shape(), views);
  state.filter.reset();
  return absl::OkStatus();
}

// A buffer that the value reads at its own positions, and that nothing else holds.
std::optional<Tensor> SpareBuffer(const Value& value) {
  const Value::State& state = value.state();
  if (value.type().is_bit) return std::nullopt;
  for (size_t place = 0; place < state.formula.tape().size(); ++place) {
    const Buffer& buffer = state.formula.buffers()[place];
    if (buffer.size() == 0 || buffer.handles() != state.HandlesTo(buffer)) continue;
    const auto& [action, type, operands] = state.formula.tape()[place];
    const Formula view(type, buffer, std::get<kernels::Read>(action).layout);
    if (!type.is_bit && Width(type.dtype) == Width(value.dtype()) && view.is_dense()) {
      return Tensor{value.dtype(), value.shape(), buffer};
    }
  }
  return std::nullopt;
}

}  // namespace

absl::StatusOr<Tensor> Dense(Context& context, const Value& value) {
  RETURN_IF_ERROR(RemoveFilter(context, value));
  Value::State& state = value.state();
  if (state.patches.empty() && state.formula.is_dense()) return state.formula.tensor();

  std::optional<Tensor> tensor = SpareBuffer(value);
  if (!tensor) {
    ASSIGN_OR_RETURN(tensor, Computed(context, state.formula));
    state.formula = Formula(*tensor);
    if (state.patches.empty()) return *std::move(tensor);
  }
  RETURN_IF_ERROR(Overwrite(context, *tensor, state));
  state.formula = Formula(*tensor);
  state.patches.clear();
  return *std::move(tensor);
}

absl::Status WriteOut(Context& context, const Value& value, const Tensor& out) {
  const Value::State& state = value.state();
  if (state.filter && state.formula.is_view() && !value.type().is_bit &&
      !IsSameForEach(state.formula, state.filter->cover)) {
    return Compress(context, state.formula, *state.filter, out);
  }
  RETURN_IF_ERROR(RemoveFilter(context, value));
  RETURN_IF_ERROR(Fill(context, state.formula, out));
  if (state.patches.empty()) return absl::OkStatus();
  return Overwrite(context, out, {Formula(out), {}, state.patches});
}

absl::StatusOr<Formula> FormulaOf(Context& context, const Value& value) {
  RETURN_IF_ERROR(RemoveFilter(context, value));
  if (value.state().patches.empty()) return value.state().formula;
  if (!SpareBuffer(value)) {
    ASSIGN_OR_RETURN(std::optional<Formula> flat, Flattened(context, value.state()));
    if (flat) return *std::move(flat);
  }
  ASSIGN_OR_RETURN(Tensor tensor, Dense(context, value));
  return Formula(std::move(tensor));
}

absl::StatusOr<Formula> Sliced(Context& context, const Value& value, const Slicing& slicing) {
  const Value::State& state = value.state();
  if (!state.patches.empty()) {
    const Layout whole = LayoutOf(value.shape());
    const Layout seen = slicing.Of(whole);
    const auto last = std::find_if(state.patches.rbegin(), state.patches.rend(), [&](auto& patch) {
      return MayOverlap(patch.region.Of(whole), seen);
    });
    if (last == state.patches.rend()) return state.formula.Sliced(slicing);
    if (last->region.Of(whole) == seen && std::holds_alternative<Patch::Everywhere>(last->where)) {
      return last->values;
    }
  }
  ASSIGN_OR_RETURN(const Formula formula, FormulaOf(context, value));
  return formula.Sliced(slicing);
}

absl::StatusOr<Value> Reshaped(Context& context, const Value& x, const Shape& shape) {
  if (x.shape() == shape) return x;
  ASSIGN_OR_RETURN(const Formula formula, FormulaOf(context, x));
  if (std::optional<Formula> reshaped = formula.Reshaped(shape)) return Value(*std::move(reshaped));
  ASSIGN_OR_RETURN(Tensor dense, Dense(context, x));
  dense.shape = shape;
  return Value(std::move(dense));
}

absl::StatusOr<Value> Patched(Context& context, const Value& x, Patch patch) {
  if (patch.values.size() == 0) return x;
  RETURN_IF_ERROR(RemoveFilter(context, x));
  Value::State state{x.state().formula, {}, x.state().patches};
  state.patches.push_back(std::move(patch));
  return Value(std::move(state));
}

absl::StatusOr<Tensor> Computed(Context& context, const Formula& formula) {
  ASSIGN_OR_RETURN(Tensor out, context.Allocate(formula.type(), formula.shape()));
  RETURN_IF_ERROR(Fill(context, formula, out));
  return out;
}

absl::Status WriteInto(Context& context, const Formula& formula, const Tensor& tensor,
                       const Layout& part) {
  if (formula.is_view()) {
    return context.Launch(
        kernels::Copy{Width(tensor.dtype), SourceOf(formula), tensor.buffer.data(), part});
  }
  return context.Launch(kernels::Evaluate{formula.tape(), tensor.buffer.data(), part});
}

absl::StatusOr<Formula> Detached(Context& context, const Formula& formula) {
  ASSIGN_OR_RETURN(Tensor distinct, Computed(context, formula.Unbroadcast()));
  return Formula(std::move(distinct)).Broadcast(formula.shape());
}

absl::StatusOr<Formula> WithOneRead(Context& context, const Formula& formula) {
  if (formula.read_count() == 1 && !formula.Reads()[0].type().is_bit) return formula;
  return Viewed(context, formula);
}

absl::StatusOr<Formula> Viewed(Context& context, const Formula& formula) {
  if (formula.type().is_bit) {
    // A full tape has no room for the cast.
    ASSIGN_OR_RETURN(const Formula bits, formula.is_view() ? formula : Detached(context, formula));
    return Detached(context, Formula::Apply(kernels::Cast{}, {DType::kBool}, {bits}));
  }
  if (formula.is_view()) return formula;
  if (!formula.is_constant()) return Detached(context, formula);
  const auto& constant = std::get<kernels::Constant>(formula.tape()[0].action);
  ASSIGN_OR_RETURN(Tensor element, context.Constant(formula.type().dtype, constant.bytes.data()));
  return Formula(std::move(element)).Broadcast(formula.shape());
}

}  // namespace tensift::ops
