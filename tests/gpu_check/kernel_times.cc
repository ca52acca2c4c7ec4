#include <cuda_runtime_api.h>

#include <memory>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "kernels/cuda/cuda_status.h"
#include "kernels/cuda/launch.h"
#include "tests/gpu_check/benchmarks.h"
#include "tests/gpu_check/timing.h"
#include "tests/kernels/cuda/workloads.h"

namespace tensift::kernels {
namespace {

using cuda::Check;
using cuda::Tuning;

constexpr int kLaunches = 9;

// Times work on CUDA's default stream, between two events.
class DeviceClock {
 public:
  absl::Status Open() {
    for (Event* event : {&start_, &end_}) {
      cudaEvent_t made = nullptr;
      RETURN_IF_ERROR(Check(cudaEventCreateWithFlags(&made, cudaEventDefault)));
      event->reset(made);
    }
    return absl::OkStatus();
  }

  absl::StatusOr<double> MedianSeconds(absl::FunctionRef<cudaError_t()> launch) {
    return Median(kLaunches, [&]() -> absl::StatusOr<double> {
      RETURN_IF_ERROR(Check(cudaEventRecord(start_.get(), nullptr)));
      RETURN_IF_ERROR(Check(launch()));
      RETURN_IF_ERROR(Check(cudaEventRecord(end_.get(), nullptr)));
      RETURN_IF_ERROR(Check(cudaEventSynchronize(end_.get())));
      float milliseconds = 0;
      RETURN_IF_ERROR(Check(cudaEventElapsedTime(&milliseconds, start_.get(), end_.get())));
      return milliseconds / 1e3;
    });
  }

 private:
  using Event = std::unique_ptr<CUevent_st, decltype([](cudaEvent_t e) { cudaEventDestroy(e); })>;

  Event start_;
  Event end_;
};

// In bytes a second, read and written.
absl::StatusOr<double> CopyRate(Stream& stream, DeviceClock& clock, int64_t bytes) {
  ASSIGN_OR_RETURN(const Buffer both, stream.device_memory()->Allocate(2 * bytes));
  RETURN_IF_ERROR(stream.Wait());
  ASSIGN_OR_RETURN(const double seconds, clock.MedianSeconds([&] {
    return cudaMemcpyAsync(both.data(bytes), both.data(), bytes, cudaMemcpyDeviceToDevice, nullptr);
  }));
  return 2 * bytes / seconds;
}

// A line for each kernel, with its time under the first tuning. The last has the share of the
// copy's rate that all of them together reach, under each tuning.
absl::Status PrintRows(DeviceClock& clock, const Workload& workload,
                       std::span<const Tuning> tunings, double copy_rate) {
  std::vector<double> totals(tunings.size());
  for (const cuda::Kernel& kernel : workload.kernels) {
    for (size_t i = 0; i < tunings.size(); ++i) {
      const absl::StatusOr<double> seconds =
          clock.MedianSeconds([&] { return cuda::LaunchKernel(kernel, tunings[i], nullptr); });
      RETURN_IF_ERROR(Within(absl::StrCat(workload.name, ", ", NameOf(kernel)), seconds.status()));
      totals[i] += *seconds;
      if (i == 0)
        absl::PrintF("\n%-25s %-25s %7.3f", workload.name, NameOf(kernel), *seconds * 1e3);
    }
  }
  const auto share = [&](double seconds) { return workload.bytes / seconds / copy_rate; };
  for (const double total : totals) absl::PrintF(" %4.2f", share(total));
  if (workload.target > 0) absl::PrintF(" %s", Verdict(share(totals[0]), workload.target));
  return absl::OkStatus();
}

}  // namespace

absl::Status TimeKernels(Stream& stream, int64_t size, std::span<const std::string_view> tunings) {
  std::vector<Tuning> parsed(1);
  ASSIGN_OR_RETURN(parsed[0], Tuning::FromEnvironment());
  std::string columns = "as set";
  for (const std::string_view text : tunings) {
    ASSIGN_OR_RETURN(parsed.emplace_back(), Tuning::Parse(text));
    absl::StrAppend(&columns, "; ", text);
  }
  DeviceClock clock;
  RETURN_IF_ERROR(clock.Open());
  ASSIGN_OR_RETURN(const double copy_rate, CopyRate(stream, clock, size * sizeof(float)));
  ASSIGN_OR_RETURN(const Workloads workloads, MakeWorkloads(stream, size));

  absl::PrintF("A device copy moves %.0f GB/s, read and written.\n", copy_rate / 1e9);
  absl::PrintF("Each kernel's ms, then the operation's share of that rate: %s", columns);
  absl::Status status;
  for (const Workload& workload : workloads.all) {
    if (status.ok()) status = PrintRows(clock, workload, parsed, copy_rate);
  }
  absl::PrintF("\n");
  return status;
}

}  // namespace tensift::kernels
