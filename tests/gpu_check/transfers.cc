#include <algorithm>
#include <vector>

#include "absl/strings/str_format.h"
#include "core/base/units.h"
#include "tests/gpu_check/benchmarks.h"
#include "tests/gpu_check/timing.h"

namespace tensift::kernels {

absl::Status TimeTransfers(Stream& stream, int64_t size) {
  const int64_t bytes = std::min<int64_t>(size * sizeof(float), 256 * kMiB);
  std::vector<std::byte> host(bytes);
  ASSIGN_OR_RETURN(const Buffer device, stream.device_memory()->Allocate(bytes));
  const auto download = [&](int64_t part) {
    stream.Download(device.data(), host.data(), part);
    return stream.Wait();
  };
  ASSIGN_OR_RETURN(const double up, MedianSeconds(3, [&] {
                     stream.Upload(host.data(), device.data(), bytes);
                     return stream.Wait();
                   }));
  ASSIGN_OR_RETURN(const double down, MedianSeconds(3, [&] { return download(bytes); }));
  ASSIGN_OR_RETURN(const double latency, MedianSeconds(101, [&] { return download(8); }));
  absl::PrintF("upload %.1f GB/s, download %.1f GB/s, one number fetched in %.0f us\n",
               bytes / up / 1e9, bytes / down / 1e9, latency * 1e6);
  return absl::OkStatus();
}

}  // namespace tensift::kernels
