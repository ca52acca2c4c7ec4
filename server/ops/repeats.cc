#include "server/ops/repeats.h"

#include <algorithm>
#include <utility>

#include "server/ops/axes.h"
#include "server/ops/dense.h"
#include "server/ops/offsets.h"

namespace tensift::ops {
namespace {

// Dropping repeats takes several passes over the index, so it pays only for this many.
constexpr int64_t kFewPasses = 8;

// A table in the shape of the indexed axes. Each cell has the last of `entries` whose index names
// it, or else zero. `cells` has the number of each index's cell.
absl::StatusOr<Value> LastOfEach(Context& context, const Shape& shape, const Tensor& cells,
                                 const Formula& entries) {
  ASSIGN_OR_RETURN(const Formula zero, Formula::Of(false, entries.type()));
  ASSIGN_OR_RETURN(Formula view, Viewed(context, entries));
  const Picked where{.offsets = cells, .span = ElementCount(shape)};
  return Value({zero.Broadcast(shape), {}, {{Slicing::All(shape), where, std::move(view)}}});
}

// The last values for each cell that is `named`. The index's axes in `values` begin at `begin`.
absl::StatusOr<Formula> LastValues(Context& context, const Formula& values, size_t begin,
                                   const Tensor& cells, const CountedMask& named) {
  const Formula distinct = values.Unbroadcast();
  const size_t end = begin + cells.shape.size();
  Picked last{.outer = AxesOf(distinct.layout(), 0, begin),
              .inner = AxesOf(distinct.layout(), end, values.shape().size())};
  last.outer.offset = values.layout().offset;

  ASSIGN_OR_RETURN(const Formula yes, Formula::Of(true, kBit));
  ASSIGN_OR_RETURN(const CountedMask all, Count(context, Value(yes.Broadcast(cells.shape))));
  ASSIGN_OR_RETURN(Tensor offsets, Positions(context, all, AxesOf(values.layout(), begin, end)));
  const Shape& shape = named.bits.shape;
  ASSIGN_OR_RETURN(const Value table,
                   LastOfEach(context, shape, cells, Formula(std::move(offsets))));
  ASSIGN_OR_RETURN(Formula whole, FormulaOf(context, table));
  ASSIGN_OR_RETURN(const Value kept,
                   Select(std::move(whole), {.covered = shape, .mask = shape}, named));
  ASSIGN_OR_RETURN(last.offsets, Dense(context, kept));
  ASSIGN_OR_RETURN(Tensor gathered, Gather(context, values, last));
  return Formula(std::move(gathered));
}

}  // namespace

absl::StatusOr<Patch> WithFewRepeats(Context& context, const Selection& selection,
                                     const Layout& sliced, Patch patch) {
  const Shape indexed = ShapeOf(AxesOf(sliced, selection.outer_end, selection.inner_begin));
  const int64_t count = std::get<Picked>(patch.where).offsets.size();
  const int64_t operands = std::max(count, patch.values.Unbroadcast().size());
  if (count <= ElementCount(indexed) || patch.values.size() / kFewPasses <= operands) return patch;

  const Selection flat{Slicing::All(indexed), selection.arrays, 0, indexed.size()};
  ASSIGN_OR_RETURN(const Picked cells, Pick(context, flat, LayoutOf(indexed)));
  ASSIGN_OR_RETURN(const Formula yes, Formula::Of(true, {DType::kBool}));
  ASSIGN_OR_RETURN(const Value is_named,
                   LastOfEach(context, indexed, cells.offsets, yes.Broadcast(cells.shape())));
  ASSIGN_OR_RETURN(const CountedMask named, Count(context, is_named));
  ASSIGN_OR_RETURN(Picked picked, Pick(context, selection, sliced, named));
  ASSIGN_OR_RETURN(const Formula values,
                   LastValues(context, patch.values, selection.outer_end, cells.offsets, named));
  const Shape shape = picked.shape();
  return Patch{selection.slicing, std::move(picked), values.Broadcast(shape)};
}

}  // namespace tensift::ops
