#include "server/runtime/placement.h"

#include <algorithm>
#include <tuple>

#include "absl/strings/ascii.h"
#include "core/base/error.h"

namespace tensift::runtime {
namespace {

// In bytes a second and seconds. The CPU's rate is that of one thread's select. The GPU's figures
// are estimates from PCIe 4 and HBM2; docs/gpu.md says how to set them from a card.
constexpr double kCpuRate = 8e9;
constexpr double kGpuRate = 500e9;
constexpr double kTransferRate = 10e9;
constexpr double kGpuLatency = 100e-6;

double SecondsOn(const Device& device, const ops::Forecast& forecast) {
  const double work = device.backlog + forecast.work_bytes;
  if (!device.is_gpu()) return work / (kCpuRate * device.worker_count());
  const auto moved = static_cast<double>(forecast.input_bytes + forecast.output_bytes);
  return kGpuLatency + moved / kTransferRate + work / kGpuRate;
}

int64_t BytesHeld(const Device& device, absl::Span<const store::Entry* const> used) {
  int64_t bytes = 0;
  for (const store::Entry* entry : used) {
    if (entry->place == &device) bytes += std::max<int64_t>(entry->tensor.byte_size(), 1);
  }
  return bytes;
}

bool IsDeviceName(std::string_view name) {
  constexpr std::string_view kPrefix = "cuda:";
  if (!name.starts_with(kPrefix)) return name == "cpu" || name == "cuda";
  name.remove_prefix(kPrefix.size());
  return !name.empty() && std::ranges::all_of(name, absl::ascii_isdigit);
}

absl::Status Unavailable(const Devices& devices, std::string_view wanted,
                         const absl::Status& fault) {
  if (!IsDeviceName(wanted)) {
    return Error(Reason::kInvalidProgram, "device is ", Quoted(wanted),
                 "; it must be auto, cpu, cuda or cuda:N");
  }
  std::string why = absl::StrCat("the last GPU is ", devices.all.back()->name());
  if (!fault.ok()) why = absl::StrCat("it has failed: ", fault.message());
  if (!devices.no_gpu.ok()) why = devices.no_gpu.message();
  return Error(Reason::kDeviceUnavailable, "device ", Quoted(wanted), " is not available: ", why);
}

}  // namespace

absl::StatusOr<Device*> ChooseDevice(const Devices& devices, std::string_view wanted,
                                     const ops::Forecast& forecast,
                                     absl::Span<const store::Entry* const> used) {
  const bool any = wanted.empty() || wanted == "auto";
  int64_t to_store = 0;
  for (const auto& [name, tensor] : forecast.stored) {
    to_store = std::min(to_store + tensor.byte_size(), kMaxElements);
  }
  const auto demerits = [&](Device& device) {
    const Budget& budget = device.budget();
    // Only the CPU lets a request wait for memory.
    const bool short_of_memory =
        device.is_gpu() && forecast.worst_bytes > budget.limit() - budget.used();
    const bool store_full = to_store > device.store_limit() - device.stored_bytes();
    return std::tuple(-BytesHeld(device, used), short_of_memory || store_full,
                      devices.prefer_gpu && !device.is_gpu(), SecondsOn(device, forecast));
  };
  Device* best = nullptr;
  absl::Status fault;
  for (const std::unique_ptr<Device>& device : devices.all) {
    if (!any && wanted != device->name() && !(wanted == "cuda" && device->is_gpu())) continue;
    if (absl::Status health = device->health(); !health.ok()) {
      fault = health;
    } else if (best == nullptr || demerits(*device) < demerits(*best)) {
      best = device.get();
    }
  }
  if (best == nullptr) return Unavailable(devices, wanted, fault);
  return best;
}

}  // namespace tensift::runtime
