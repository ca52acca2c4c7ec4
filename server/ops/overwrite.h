// Making a value in a buffer that it reads. This is the one rule for what happens in place, for a
// temporary and a resident tensor alike, and so for a rehearsal and a run.
#pragma once

#include <optional>
#include <vector>

#include "server/ops/context.h"
#include "server/ops/value.h"

namespace tensift::ops {

// Writes that are checked, have all their memory, and wait to be launched in order.
//
// A value reads its buffers as they were before any write. So whatever a write would read after it
// or an earlier one has changed it is copied first. Reading the very element that is written needs
// no copy.
class Overwrites {
 public:
  struct Placed {
    Formula region;  // A view of where it goes.
    Patch patch;
  };

  // Adds the writes that leave a value with no filter in `target`, which has its dtype and shape.
  // The copies are made now.
  absl::Status Add(Context& context, const Tensor& target, const Value::State& value);

  // They hold pointers into buffers that this object keeps alive.
  const std::vector<kernels::Launchable>& writes() const { return writes_; }
  // The same writes. Until the first is launched, the values of each may be computed apart.
  const std::vector<Placed>& placed() const { return placed_; }

  bool Changes(const Buffer& buffer) const;

 private:
  absl::Status Prepare(Context& context, const Tensor& target, Patch patch);
  absl::StatusOr<Formula> Protected(Context& context, const Patch& patch, const Formula& region);
  bool IsChanged(const Formula& view) const;

  std::vector<kernels::Launchable> writes_;
  std::vector<Placed> placed_;
  std::vector<Buffer> scratch_;
};

// The value in the form in which it should overwrite the resident tensor `target`, or nothing if it
// should be a new tensor instead. It overwrites the tensor only if it reads that at its own
// positions, and takes about one pass: writes to a resident tensor cannot be cancelled.
absl::StatusOr<std::optional<Value::State>> InPlace(Context& context, const Tensor& target,
                                                    const Value& value);

}  // namespace tensift::ops
