#include "server/ops/accumulate.h"

#include <algorithm>
#include <utility>

#include "server/ops/axes.h"
#include "server/ops/dense.h"
#include "server/ops/offsets.h"
#include "server/ops/order.h"
#include "server/ops/reduce.h"

namespace tensift::ops {
namespace {

// Each block of SumByCell has at least this many positions, and this many for each cell.
constexpr int64_t kLeastBlock = int64_t{1} << 16;
constexpr int64_t kPositionsPerCell = 32;

// Sorting the index pays only if it names less than one element in this many.
constexpr int64_t kSparseShare = 16;

absl::Status AccumulateInto(Function function, const Term& cells, const Term& values, int64_t block,
                            const Tensor& tables, int64_t table_size) {
  ASSIGN_OR_RETURN(const Formula cell_formula, cells.formula());
  ASSIGN_OR_RETURN(const Formula value_formula, values.formula());
  return cells.context().Launch(
      kernels::Accumulate{function, cell_formula.tape(), value_formula.tape(), cells.size(), block,
                          tables.dtype, tables.buffer.data(), table_size});
}

// The offset of each picked element, in the picks' shape.
Term CellsOf(Context& context, const Picked& picked) {
  Layout around = picked.WithoutOffsets();
  Term offsets = Term(context, picked.offsets)
                     .Reshaped(Concat(picked.offsets.shape, Shape(picked.inner.axes.size(), 1)))
                     .Broadcast(picked.shape());
  if (around.Merged() == Layout{.axes = {{around.size(), 0}}}) return offsets;
  return offsets + Term(context, Formula::RampOver(std::move(around)));
}

// The value that each picked element ends with. They are worked out in a table that has a row for
// each index, of which repeats share the first.
absl::StatusOr<Tensor> FinalValues(Function function, const Formula& x, const Picked& picked,
                                   const Term& values) {
  Context& context = values.context();
  const Term offsets(context, picked.offsets);
  Picked rows = picked;
  ASSIGN_OR_RETURN(rows.offsets, Sorted(offsets.Flat()).tensor());
  ASSIGN_OR_RETURN(const Tensor table, Gather(context, x, rows));

  const Layout layout = LayoutOf(table.shape);
  const size_t axis = picked.outer.axes.size();
  Picked places{.outer = AxesOf(layout, 0, axis),
                .inner = AxesOf(layout, axis + 1, layout.axes.size())};
  const Searcher searcher(Term(context, rows.offsets), DType::kInt64);
  ASSIGN_OR_RETURN(places.offsets,
                   (searcher.CountBefore(offsets, false) * layout.axes[axis].stride).tensor());
  RETURN_IF_ERROR(AccumulateInto(function, CellsOf(context, places), values, values.size(), table,
                                 table.size()));
  return Gather(context, Formula(table), places);
}

}  // namespace

absl::StatusOr<Value> AccumulateAt(Context& context, Function function, const Value& x,
                                   const Selection& selection, Argument given) {
  using enum Function;
  if (function != kAdd && function != kMultiply && function != kMinimum && function != kMaximum) {
    return Error(Reason::kInvalidValue, "accumulate takes add, multiply, minimum or maximum, not ",
                 RowOf(function).name);
  }
  const DType dtype = CommonDType(x, given);
  ASSIGN_OR_RETURN(const Value elements, As(context, x, {x.dtype()}));
  ASSIGN_OR_RETURN(const Picked picked,
                   Pick(context, selection, selection.slicing.Of(LayoutOf(x.shape()))));
  const Shape shape = picked.shape();
  if (ShapeOf(given).size() > shape.size()) {
    return Error(Reason::kShapeMismatch, "value shape ", FormatShape(ShapeOf(given)),
                 " has more axes than the shape that is indexed, ", FormatShape(shape));
  }
  RETURN_IF_ERROR(CheckAssignable(ShapeOf(given), shape));
  const Term values = Term(context, AsNumber(context, std::move(given), dtype)).Broadcast(shape);
  RETURN_IF_ERROR(values.status());
  if (values.size() == 0) return x;

  if (values.size() >= x.size() / kSparseShare) {
    ASSIGN_OR_RETURN(const Formula old, FormulaOf(context, elements));
    ASSIGN_OR_RETURN(Tensor table, Computed(context, old));
    RETURN_IF_ERROR(AccumulateInto(function, CellsOf(context, picked), values, values.size(), table,
                                   table.size()));
    return Value(std::move(table));
  }
  ASSIGN_OR_RETURN(Tensor old, Dense(context, elements));
  ASSIGN_OR_RETURN(Tensor fresh, FinalValues(function, Formula(std::move(old)), picked, values));
  return Patched(context, elements, {selection.slicing, picked, Formula(std::move(fresh))});
}

Term SumByCell(const Term& cells, const Term& weights, int64_t count) {
  RETURN_IF_ERROR(cells.status());
  const int64_t block = std::max(kLeastBlock, kPositionsPerCell * count);
  const Shape shape = {std::max<int64_t>(CeilDiv(cells.size(), block), 1), count};
  ASSIGN_OR_RETURN(const Formula zero, Formula::Of(false, {weights.dtype()}));
  Context& context = cells.context();
  ASSIGN_OR_RETURN(const Tensor tables, Computed(context, zero.Broadcast(shape)));
  RETURN_IF_ERROR(AccumulateInto(Function::kAdd, cells, weights, block, tables, count));
  const Term sums(context, tables);
  return (shape[0] == 1 ? sums : Total(Function::kAdd, sums, AxisSet::Range(0, 1))).Flat();
}

}  // namespace tensift::ops
