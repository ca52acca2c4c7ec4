// Times select and assign on the first GPU, beside their peers, with all operands on the device.
//
// Usage: gpu_benchmark [SECONDS...]   torch.masked_select's time at each density, if known
//        gpu_benchmark --list         names the GPUs, or fails with the reason why there is none
#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <iostream>
#include <memory>
#include <numeric>
#include <random>
#include <string_view>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "kernels/gpu.h"
#include "tensor/units.h"
#include "tests/gpu_check/peers.h"
#include "tests/gpu_check/timing.h"

namespace tensift::kernels {
namespace {

constexpr int64_t kSize = int64_t{1} << 28;
constexpr int kWidth = sizeof(float);
constexpr int64_t kBytes = kSize * kWidth;
constexpr int kPercents[] = {1, 50, 99};
constexpr int kRuns = 21;

absl::Status Checked(const char* error) {
  return error == nullptr ? absl::OkStatus() : Error(Reason::kDeviceFailed, "a peer: ", error);
}

// The work of one step of a request: from a mask of bools, with every allocation and every wait.
class Steps {
 public:
  Steps(Stream& stream, const Buffer& x, const Buffer& flags)
      : stream_(stream), memory_(*stream.device_memory()), x_(x), flags_(flags) {}

  absl::StatusOr<Buffer> Select() {
    ASSIGN_OR_RETURN(const int64_t count, CountMask());
    ASSIGN_OR_RETURN(Buffer out, memory_.Allocate(count * kWidth));
    stream_.Launch(Compress{kWidth, {x_.data(), all_}, mask(), out.data()}, nullptr);
    RETURN_IF_ERROR(stream_.Wait());
    return out;
  }

  absl::Status Assign(const Buffer& values) {
    RETURN_IF_ERROR(CountMask().status());
    stream_.Launch(Expand{kWidth, values.data(), mask(), x_.data()}, nullptr);
    return stream_.Wait();
  }

 private:
  absl::StatusOr<int64_t> CountMask() {
    ASSIGN_OR_RETURN(words_, memory_.Allocate(kSize / 8));
    ASSIGN_OR_RETURN(counts_, memory_.Allocate((kSize / kBlockBits + 1) * sizeof(int64_t)));
    const CountBits count{words_.data<uint64_t>(), kSize, counts_.data<int64_t>()};
    ASSIGN_OR_RETURN(const Buffer scratch, memory_.Allocate(stream_.ScratchBytes(count)));
    stream_.Launch(PackBits{DType::kBool, flags_.data(), kSize, words_.data<uint64_t>()}, nullptr);
    stream_.Launch(count, scratch.data());
    int64_t total = 0;
    stream_.Download(count.counts + kSize / kBlockBits, &total, sizeof total);
    RETURN_IF_ERROR(stream_.Wait());
    return total;
  }

  Mask mask() const { return {{words_.data<uint64_t>(), all_}, counts_.data<int64_t>()}; }

  Stream& stream_;
  Allocator& memory_;
  const Buffer& x_;
  const Buffer& flags_;
  const Layout all_ = Layout::Contiguous(kSize);
  Buffer words_;
  Buffer counts_;
};

class Benchmark {
 public:
  explicit Benchmark(Stream& stream) : stream_(stream) {}

  absl::Status Run(const std::vector<double>& torch) {
    ASSIGN_OR_RETURN(x_, stream_.device_memory()->Allocate(kBytes));
    ASSIGN_OR_RETURN(flags_, stream_.device_memory()->Allocate(kSize));
    ASSIGN_OR_RETURN(peer_out_, stream_.device_memory()->Allocate(kBytes));
    RETURN_IF_ERROR(MeasureTransfers());
    for (size_t i = 0; i < std::size(kPercents); ++i) {
      RETURN_IF_ERROR(MeasureDensity(kPercents[i], i < torch.size() ? torch[i] : 0));
    }
    return missed_ == 0 ? absl::OkStatus() : Error(Reason::kInternal, missed_, " targets missed");
  }

 private:
  // Leaves every element of x different.
  absl::Status MeasureTransfers() {
    std::vector<uint32_t> host(kSize);
    std::iota(host.begin(), host.end(), 0);
    const auto download = [&](int64_t bytes) {
      stream_.Download(x_.data(), host.data(), bytes);
      return stream_.Wait();
    };
    ASSIGN_OR_RETURN(const double up, MedianSeconds(3, [&] {
                       stream_.Upload(host.data(), x_.data(), kBytes);
                       return stream_.Wait();
                     }));
    ASSIGN_OR_RETURN(const double down, MedianSeconds(3, [&] { return download(kBytes); }));
    ASSIGN_OR_RETURN(const double latency, MedianSeconds(kRuns, [&] { return download(8); }));
    ASSIGN_OR_RETURN(const double copy, MedianSeconds(kRuns, [&] {
                       return Checked(DeviceCopy(x_.data(), peer_out_.data(), kBytes));
                     }));
    copy_rate_ = 2 * kBytes / copy;
    absl::PrintF("upload %.1f GB/s, download %.1f GB/s, one number fetched in %.0f us\n",
                 kBytes / up / 1e9, kBytes / down / 1e9, latency * 1e6);
    absl::PrintF("device copy %.0f GB/s, read and written\n", copy_rate_ / 1e9);
    return absl::OkStatus();
  }

  absl::Status MeasureDensity(int percent, double torch) {
    std::vector<uint8_t> flags(kSize);
    for (uint8_t& flag : flags) flag = static_cast<int>(random_() % 100) < percent;
    stream_.Upload(flags.data(), flags_.data(), kSize);

    Steps steps(stream_, x_, flags_);
    ASSIGN_OR_RETURN(const double select,
                     MedianSeconds(kRuns, [&] { return steps.Select().status(); }));
    ASSIGN_OR_RETURN(const Buffer selected, steps.Select());
    ASSIGN_OR_RETURN(const double assign,
                     MedianSeconds(kRuns, [&] { return steps.Assign(selected); }));
    // Assigning its own elements has left x as it was, or CUB will not agree.
    ASSIGN_OR_RETURN(const double cub, TimeCub(selected));

    absl::PrintF("\n%d float32, %d%% true: select %.3f ms, assign %.3f ms, CUB %.3f ms\n", kSize,
                 percent, select * 1e3, assign * 1e3, cub * 1e3);
    Judge("select's speed over cub::DeviceSelect::Flagged's", cub / select, 1);
    if (torch > 0) Judge("select's speed over torch.masked_select's", torch / select, 2);
    if (percent >= 50) {
      const auto share = [&](int64_t result_bytes, double seconds) {
        return (kBytes + kSize + result_bytes) / seconds / copy_rate_;
      };
      Judge("select's rate over a device copy's", share(selected.size(), select), 0.7);
      Judge("assign's rate over a device copy's", share(kBytes, assign), 0.7);
    }
    return absl::OkStatus();
  }

  absl::StatusOr<double> TimeCub(const Buffer& expected) {
    ASSIGN_OR_RETURN(const Buffer count, stream_.device_memory()->Allocate(sizeof(int)));
    CubSelect cub{x_.data<float>(), flags_.data<bool>(), kSize, peer_out_.data<float>(),
                  count.data<int>()};
    RETURN_IF_ERROR(Checked(cub.Run()));
    ASSIGN_OR_RETURN(const Buffer workspace,
                     stream_.device_memory()->Allocate(cub.workspace_bytes));
    cub.workspace = workspace.data();
    RETURN_IF_ERROR(stream_.Wait());
    ASSIGN_OR_RETURN(const double seconds,
                     MedianSeconds(kRuns, [&] { return Checked(cub.Run()); }));

    std::vector<uint32_t> ours(expected.size() / kWidth);
    std::vector<uint32_t> theirs(ours.size());
    stream_.Download(expected.data(), ours.data(), expected.size());
    stream_.Download(peer_out_.data(), theirs.data(), expected.size());
    RETURN_IF_ERROR(stream_.Wait());
    if (cub.count == std::ssize(ours) && ours == theirs) return seconds;
    return Error(Reason::kInternal, "select and CUB disagree");
  }

  void Judge(std::string_view what, double ratio, double target) {
    missed_ += ratio < target;
    absl::PrintF("  %-50s %6.2f  target %.1f  %s\n", what, ratio, target,
                 ratio < target ? "MISSED" : "met");
  }

  Stream& stream_;
  Buffer x_;
  Buffer flags_;
  Buffer peer_out_;
  std::mt19937 random_;
  double copy_rate_ = 0;
  int missed_ = 0;
};

absl::Status Main(const std::vector<std::string_view>& arguments) {
  ASSIGN_OR_RETURN(const auto gpus, OpenGpus());
  if (arguments == std::vector<std::string_view>{"--list"}) {
    for (const std::unique_ptr<Gpu>& gpu : gpus) {
      absl::PrintF("%s, %s\n", gpu->description(), FormatBytes(gpu->memory_bytes()));
    }
    return absl::OkStatus();
  }
  std::vector<double> torch;
  for (const std::string_view argument : arguments) {
    if (!absl::SimpleAtod(argument, &torch.emplace_back())) {
      return Error(Reason::kInvalidValue, Quoted(argument), " is not a time in seconds");
    }
  }
  ASSIGN_OR_RETURN(const std::unique_ptr<Stream> stream, gpus.front()->NewStream());
  // The first call of a stream makes its device the current one, for the peers too.
  return Benchmark(*stream).Run(torch);
}

}  // namespace
}  // namespace tensift::kernels

int main(int argc, char** argv) {
  setlinebuf(stdout);  // The report keeps what came before a time limit.
  const absl::Status status = tensift::kernels::Main({argv + 1, argv + argc});
  if (!status.ok()) std::cout << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
