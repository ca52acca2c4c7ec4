// Which device runs a request.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "server/ops/rehearse.h"
#include "server/runtime/device.h"
#include "server/store/store.h"

namespace tensift::runtime {

struct Devices {
  Device& cpu() const { return *all.front(); }

  std::vector<std::unique_ptr<Device>> all;  // The CPU, then each GPU in order.
  absl::Status no_gpu;                       // Why there is none, if so.
  bool prefer_gpu = false;                   // For "auto", whatever the cost.
};

// Among the working devices that `wanted` allows: the one that holds most of the `used` tensors,
// or else the one that should finish first.
absl::StatusOr<Device*> ChooseDevice(const Devices& devices, std::string_view wanted,
                                     const ops::Forecast& forecast,
                                     absl::Span<const store::Entry* const> used);

}  // namespace tensift::runtime
