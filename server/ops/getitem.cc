#include <utility>

#include "server/ops/dense.h"
#include "server/ops/lower.h"
#include "server/ops/offsets.h"
#include "server/ops/selection.h"
#include "server/ops/term.h"

namespace tensift::ops {
namespace {

// The mask is neither counted nor made dense, so that `t[t > 0].mean()` takes one pass.
absl::StatusOr<Value> Unselected(Context& context, Formula whole, const Selection& selection) {
  const Cover cover = selection.cover();
  const Term mask = Term(context, selection.arrays[0].value).As(kBit);
  Value::State state{std::move(whole)};
  ASSIGN_OR_RETURN(state.where, mask.Reshaped(Concat(cover.mask, Shape(cover.inner.size(), 1)))
                                    .Broadcast(cover.Whole())
                                    .formula());
  return Value(std::move(state));
}

}  // namespace

absl::StatusOr<Value> Indexed(Context& context, const Value& x, Index<Value> index,
                              bool only_reduced) {
  ASSIGN_OR_RETURN(const Selection selection, Resolve(context, x.shape(), std::move(index)));
  ASSIGN_OR_RETURN(Formula sliced, Sliced(context, x, selection.slicing));
  if (selection.arrays.empty()) return Value(std::move(sliced));
  if (selection.is_masked()) {
    if (only_reduced && sliced.shape().size() <= kMaxRank)
      return Unselected(context, std::move(sliced), selection);
    ASSIGN_OR_RETURN(CountedMask mask, Count(context, selection.arrays[0].value));
    return Select(std::move(sliced), selection.cover(), std::move(mask));
  }

  ASSIGN_OR_RETURN(sliced, WithOneRead(context, sliced));
  const Formula view = sliced.Reads()[0];
  ASSIGN_OR_RETURN(const Picked picked, Pick(context, selection, view.layout()));
  ASSIGN_OR_RETURN(Tensor gathered, Gather(context, view, picked));
  return Value(sliced.WithReads(picked.shape(), {Formula(std::move(gathered))}));
}

absl::StatusOr<Value> Lower(const op::GetItem& op, Scope& scope, Context& context) {
  const Value x = scope.Take(op.x);
  ASSIGN_OR_RETURN(Index<Value> index, TakeIndex(context, scope, op.index, op.unpack));
  return Indexed(context, x, std::move(index), scope.step().only_reduced);
}

}  // namespace tensift::ops
