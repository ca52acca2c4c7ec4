#include <utility>

#include "server/ops/dense.h"
#include "server/ops/lower.h"
#include "server/ops/offsets.h"
#include "server/ops/selection.h"

namespace tensift::ops {

absl::StatusOr<Value> Lower(const op::GetItem& op, Scope& scope, Context& context) {
  const Value x = scope.Take(op.x);
  ASSIGN_OR_RETURN(const Selection selection,
                   Resolve(context, x.shape(), TakeIndex(scope, op.index)));
  ASSIGN_OR_RETURN(Formula sliced, Sliced(context, x, selection.slicing));
  if (selection.arrays.empty()) return Value(std::move(sliced));
  if (selection.is_masked()) {
    ASSIGN_OR_RETURN(CountedMask mask, Count(context, selection.arrays[0].value));
    return Select(std::move(sliced), selection.cover(), std::move(mask));
  }

  // Where the formula reads one tensor, only what is picked from that is computed.
  if (sliced.read_count() != 1 || sliced.Reads()[0].type().is_bit) {
    ASSIGN_OR_RETURN(sliced, Viewed(context, sliced));
  }
  const Formula view = sliced.Reads()[0];
  ASSIGN_OR_RETURN(const Picked picked, Pick(context, selection, view.layout()));
  ASSIGN_OR_RETURN(Tensor gathered, Gather(context, view, picked));
  return Value(sliced.WithReads(picked.shape(), {Formula(std::move(gathered))}));
}

}  // namespace tensift::ops
