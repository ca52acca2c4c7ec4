// What a request can expect, given what the store holds now.
#pragma once

#include "server/ops/rehearse.h"
#include "server/runtime/device.h"
#include "server/store/leases.h"

namespace tensift::runtime {

// A forecast, and what it rests on. It is true for as long as the holdings stay the same.
struct Outlook {
  static absl::StatusOr<Outlook> Of(const ops::Plan& plan, ops::Holdings holdings);

  ops::Holdings holdings;
  ops::Forecast forecast;
};

// As a request that runs on `device` sees them. With null, none is on another device.
ops::Holdings HoldingsOf(const store::Entries& residents, const store::Recalled& recalled,
                         const Device* device);

// A refusal for more memory than there can ever be, with the way out if a store is its cause.
// Leaves any other status alone.
absl::Status WithWayOut(const absl::Status& status, const ops::Plan& plan,
                        const ops::Holdings& holdings);

}  // namespace tensift::runtime
