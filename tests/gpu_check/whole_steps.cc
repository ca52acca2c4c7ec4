#include <cmath>
#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "kernels/cuda/cuda_status.h"
#include "kernels/cuda/launch.h"
#include "tests/gpu_check/benchmarks.h"
#include "tests/gpu_check/peers.h"
#include "tests/gpu_check/timing.h"
#include "tests/kernels/cuda/workloads.h"

namespace tensift::kernels {
namespace {

constexpr int kElementBytes = sizeof(float);
constexpr int kPercents[] = {1, 50, 99};
constexpr int kRuns = 21;

// The work of one step of a request: from a mask of bools, with every allocation and every wait.
class Steps {
 public:
  Steps(Stream& stream, const Buffer& x, const Buffer& flags)
      : stream_(stream), memory_(*stream.device_memory()), x_(x), flags_(flags) {}

  absl::StatusOr<Buffer> Select() {
    ASSIGN_OR_RETURN(const int64_t count, CountMask());
    ASSIGN_OR_RETURN(Buffer out, memory_.Allocate(count * kElementBytes));
    stream_.Launch(Compress{kElementBytes, {x_.data(), all_}, mask(), out.data()}, nullptr);
    RETURN_IF_ERROR(Finish());
    return out;
  }

  absl::Status Assign(const Buffer& values) {
    RETURN_IF_ERROR(CountMask().status());
    stream_.Launch(Expand{kElementBytes, values.data(), mask(), x_.data()}, nullptr);
    return Finish();
  }

 private:
  absl::StatusOr<int64_t> CountMask() {
    const int64_t size = flags_.size();
    ASSIGN_OR_RETURN(words_, memory_.Allocate(size / 8));
    ASSIGN_OR_RETURN(counts_, memory_.Allocate((size / kBlockBits + 1) * sizeof(int64_t)));
    const CountBits count{words_.data<uint64_t>(), size, counts_.data<int64_t>()};
    ASSIGN_OR_RETURN(const Buffer scratch, memory_.Allocate(stream_.ScratchBytes(count)));
    stream_.Launch(PackBits{DType::kBool, flags_.data(), size, words_.data<uint64_t>()}, nullptr);
    stream_.Launch(count, scratch.data());
    int64_t total = 0;
    stream_.Download(count.counts + size / kBlockBits, &total, sizeof total);
    RETURN_IF_ERROR(stream_.WaitMidway());
    return total;
  }

  absl::Status Finish() {
    words_ = counts_ = {};
    return stream_.Wait();
  }

  Mask mask() const { return {{words_.data<uint64_t>(), all_}, counts_.data<int64_t>()}; }

  Stream& stream_;
  Allocator& memory_;
  const Buffer& x_;
  const Buffer& flags_;
  const Layout all_ = Layout::Contiguous(flags_.size());
  Buffer words_;
  Buffer counts_;
};

class Contest {
 public:
  Contest(Stream& stream, int64_t size) : stream_(stream), size_(size) {}

  // Numbers x's pairs of elements, so that a misplaced one shows.
  absl::Status Prepare() {
    const int64_t bytes = size_ * kElementBytes;
    ASSIGN_OR_RETURN(x_, stream_.device_memory()->Allocate(bytes));
    ASSIGN_OR_RETURN(peer_out_, stream_.device_memory()->Allocate(bytes));
    RETURN_IF_ERROR(stream_.Wait());
    const cuda::Grid numbering{0, size_ / 2, cuda::Iota{x_.data<int64_t>()}};
    RETURN_IF_ERROR(cuda::Check(cuda::LaunchKernel(numbering, {}, nullptr)));
    ASSIGN_OR_RETURN(const double copy, MedianSeconds(kRuns, [&] {
                       return cuda::Check(DeviceCopy(x_.data(), peer_out_.data(), bytes));
                     }));
    copy_rate_ = 2 * bytes / copy;
    return absl::OkStatus();
  }

  // `torch` is zero if it was not timed.
  absl::Status Measure(int percent, double torch) {
    ASSIGN_OR_RETURN(const Buffer flags, RandomFlags(stream_, size_, percent));
    Steps steps(stream_, x_, flags);
    ASSIGN_OR_RETURN(const double select,
                     MedianSeconds(kRuns, [&] { return steps.Select().status(); }));
    ASSIGN_OR_RETURN(const Buffer selected, steps.Select());
    ASSIGN_OR_RETURN(const double assign,
                     MedianSeconds(kRuns, [&] { return steps.Assign(selected); }));
    // Assigning its own elements has left x as it was, or CUB will not agree.
    ASSIGN_OR_RETURN(const double cub, TimeCub(flags, selected));

    absl::PrintF("%d%% true: select %.3f ms, assign %.3f ms, CUB %.3f ms\n", percent, select * 1e3,
                 assign * 1e3, cub * 1e3);
    Judge("select's speed over cub::DeviceSelect::Flagged's", cub / select, 1);
    if (torch > 0) Judge("select's speed over torch.masked_select's", torch / select, 2);
    if (percent < 50) return absl::OkStatus();
    // An assignment writes all of x, and first reads each sector that it must keep a part of.
    const double kept_sectors = 1 - std::pow(percent / 100.0, 32 / kElementBytes);
    const double both = flags.size() + selected.size() + x_.size();
    Judge("select's rate over a device copy's", both / select / copy_rate_, 0.7);
    Judge("assign's rate over a device copy's",
          (both + kept_sectors * x_.size()) / assign / copy_rate_, 0.7);
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<double> TimeCub(const Buffer& flags, const Buffer& expected) {
    ASSIGN_OR_RETURN(const Buffer count, stream_.device_memory()->Allocate(sizeof(int)));
    CubSelect cub{x_.data<float>(), flags.data<bool>(), size_, peer_out_.data<float>(),
                  count.data<int>()};
    RETURN_IF_ERROR(cuda::Check(cub.Run()));
    ASSIGN_OR_RETURN(const Buffer workspace,
                     stream_.device_memory()->Allocate(cub.workspace_bytes));
    cub.workspace = workspace.data();
    RETURN_IF_ERROR(stream_.Wait());
    ASSIGN_OR_RETURN(const double seconds,
                     MedianSeconds(kRuns, [&] { return cuda::Check(cub.Run()); }));

    std::vector<uint32_t> ours(expected.size() / kElementBytes);
    std::vector<uint32_t> theirs(ours.size());
    stream_.Download(expected.data(), ours.data(), expected.size());
    stream_.Download(peer_out_.data(), theirs.data(), expected.size());
    RETURN_IF_ERROR(stream_.Wait());
    if (cub.count == std::ssize(ours) && ours == theirs) return seconds;
    return Error(Reason::kInternal, "select and CUB disagree");
  }

  static void Judge(std::string_view what, double ratio, double target) {
    absl::PrintF("  %-49s %6.2f, target %.1f %s\n", what, ratio, target, Verdict(ratio, target));
  }

  Stream& stream_;
  const int64_t size_;
  Buffer x_;
  Buffer peer_out_;
  double copy_rate_ = 0;
};

}  // namespace

absl::Status TimeWholeSteps(Stream& stream, int64_t size,
                            std::span<const std::string_view> torch_seconds) {
  Contest contest(stream, size);
  RETURN_IF_ERROR(contest.Prepare());
  for (size_t i = 0; i < std::size(kPercents); ++i) {
    double torch = 0;
    if (i < torch_seconds.size() && !absl::SimpleAtod(torch_seconds[i], &torch)) {
      return Error(Reason::kInvalidValue, Quoted(torch_seconds[i]), " is not a time in seconds");
    }
    RETURN_IF_ERROR(contest.Measure(kPercents[i], torch));
  }
  return absl::OkStatus();
}

}  // namespace tensift::kernels
