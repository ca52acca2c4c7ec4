#pragma once

#include "server/ops/context.h"
#include "server/ops/selection.h"

namespace tensift::ops {

// A patch that does what `patch`, which is Picked by the selection, does, in about one pass over
// the tensor and the operands. An index that names a long row a million times writes it once.
// `sliced` is as for Pick.
absl::StatusOr<Patch> WithFewRepeats(Context& context, const Selection& selection,
                                     const Layout& sliced, Patch patch);

}  // namespace tensift::ops
