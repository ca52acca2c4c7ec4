// tensift-demo [FLAG...]: starts the tensiftd beside it with those flags, and puts it to work on a
// 64 MiB tensor, in a temporary folder. Every result is compared with that of a plain loop.

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <numeric>
#include <random>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_format.h"
#include "client/cpp/client.h"
#include "client/cpp/from_vector.h"
#include "client/demo/server_process.h"

namespace tensift {
namespace {

using Millis = std::chrono::duration<double, std::milli>;

constexpr int64_t kSide = 4096;
constexpr int kRuns = 5;

// The operands, and what each operation should make of them.
struct Sample {
  Tensor x;
  Tensor mask;  // x > 0.5
  Tensor selected;
  Tensor assigned;
  Tensor rare;  // x[x > 0.999]
  Tensor mean;  // Of `selected`.
};

Sample MakeSample() {
  std::vector<float> x(kSide * kSide);
  std::vector<Bool> mask(x.size());
  std::vector<float> assigned(x.size());
  std::vector<float> selected;
  std::vector<float> rare;
  std::mt19937 random(std::random_device{}());
  for (size_t i = 0; i < x.size(); ++i) {
    x[i] = static_cast<float>(random() >> 8) * 0x1p-24F;
    mask[i] = {x[i] > 0.5F};
    assigned[i] = x[i] > 0.5F ? -1 : x[i];
    if (x[i] > 0.5F) selected.push_back(x[i]);
    if (x[i] > 0.999F) rare.push_back(x[i]);
  }
  const auto mean = static_cast<float>(std::accumulate(selected.begin(), selected.end(), 0.0) /
                                       static_cast<double>(selected.size()));
  Sample sample{FromVector(std::move(x)),        FromVector(std::move(mask)),
                FromVector(std::move(selected)), FromVector(std::move(assigned)),
                FromVector(std::move(rare)),     FromVector(std::vector{mean})};
  sample.mean.shape = {};
  sample.x.shape = sample.mask.shape = sample.assigned.shape = {kSide, kSide};
  return sample;
}

bool SameBits(const Tensor& a, const Tensor& b) {
  return a.dtype == b.dtype && a.shape == b.shape &&
         std::equal(a.buffer.data(), a.buffer.data(a.byte_size()), b.buffer.data());
}

// Prints one row of the table, for the run with the median time.
absl::Status Show(const Client& client, std::string_view label, const Expr& value,
                  const Tensor& expected) {
  ProgramBuilder builder;
  const std::string name = builder.Output(value);
  ASSIGN_OR_RETURN(const Program program, builder.Build());

  struct Run {
    Millis elapsed;
    Stats stats;
  };
  std::vector<Run> runs;
  for (int i = 0; i < kRuns; ++i) {
    const auto start = std::chrono::steady_clock::now();
    ASSIGN_OR_RETURN(const Reply reply, client.Run(program));
    runs.push_back({std::chrono::steady_clock::now() - start, reply.stats});
    if (!SameBits(reply.outputs.at(name), expected)) {
      return Error(Reason::kInternal, label, " differs from the plain loop's result");
    }
  }
  std::ranges::sort(runs, {}, &Run::elapsed);
  const Run& median = runs[kRuns / 2];
  absl::PrintF("  %-24s%-18s%7.1f ms%8.1f ms  %-8scorrect\n", label, FormatShape(expected.shape),
               median.elapsed.count(), Millis(median.stats.compute_time).count(),
               median.stats.device);
  std::fflush(stdout);
  return absl::OkStatus();
}

void ShowHeading(std::string_view title) {
  absl::PrintF("\n%-26s%-18s%10s%11s  %s\n", title, "result", "round trip", "computing", "device");
}

absl::Status ShowOperations(const Client& client, const Sample& sample) {
  absl::PrintF("x is %s, %s of random numbers; half of the mask is true.\n", Describe(sample.x),
               FormatBytes(sample.x.byte_size()));

  ShowHeading("x sent with each request");
  RETURN_IF_ERROR(Show(client, "x[mask]", MaskedSelect(sample.x, sample.mask), sample.selected));
  RETURN_IF_ERROR(
      Show(client, "x[mask] = -1", MaskedAssign(sample.x, sample.mask, -1), sample.assigned));
  Tensor reshaped = sample.x;
  reshaped.shape = {64, 512, 512};
  RETURN_IF_ERROR(Show(client, "reshape_like(x, like)",
                       ReshapeLike(sample.x, Tensor{.shape = reshaped.shape}), reshaped));

  RETURN_IF_ERROR(client.Put("x", sample.x).status());
  const Expr x = Load("x");
  ShowHeading("x kept on the server");
  RETURN_IF_ERROR(Show(client, "x[x > 0.5]", x[x > 0.5], sample.selected));
  RETURN_IF_ERROR(Show(client, "x[x > 0.999]", x[x > 0.999], sample.rare));
  return Show(client, "x[x > 0.5].mean()", np::mean(x[x > 0.5]), sample.mean);
}

absl::Status Main(std::vector<std::string> flags) {
  std::string folder = std::filesystem::temp_directory_path() / "tensift-demo-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) return Error(Reason::kBadFile, "cannot make ", folder);
  const absl::Cleanup remove = [&] { std::filesystem::remove_all(folder); };
  flags.insert(flags.end(), {"--data-dir", folder + "/data"});
  const auto start = [&] {
    const auto programs = std::filesystem::read_symlink("/proc/self/exe").parent_path();
    return ServerProcess::Start(programs / "tensiftd", flags, "unix:" + folder + "/socket");
  };

  ASSIGN_OR_RETURN(auto server, start());
  ASSIGN_OR_RETURN(const Client client, Client::Create({.address = server->address()}));
  ASSIGN_OR_RETURN(const ServerInfo info, client.Info());
  absl::PrintF("Started tensiftd %s on %s, with %s kernels.\n", info.version, server->address(),
               info.simd_target);
  for (const DeviceInfo& device : info.devices) {
    absl::PrintF("  %s: %s\n", device.name, device.description);
  }
  const Sample sample = MakeSample();
  RETURN_IF_ERROR(ShowOperations(client, sample));

  RETURN_IF_ERROR(client.Eval("@x[@x > 0.5] = -1", {}, {.writes = true}).status());
  server->Kill();
  server = nullptr;
  absl::PrintF("\nWrote x[x > 0.5] = -1, killed the server with SIGKILL, and started another.\n");
  std::fflush(stdout);
  ASSIGN_OR_RETURN(server, start());
  ShowHeading("x after the kill");
  RETURN_IF_ERROR(Show(client, "x", Load("x"), sample.assigned));
  absl::PrintF(
      "\nEach time is the median of %d runs, and each result was checked bit for bit.\n"
      "To try it yourself, run `./dev serve`, and in another terminal:\n"
      "  ./dev exec tensift select '[1, 2, 3]' '[True, False, True]'\n",
      kRuns);
  return absl::OkStatus();
}

}  // namespace
}  // namespace tensift

int main(int argc, char** argv) {
  const absl::Status status = tensift::Main({argv + 1, argv + argc});
  if (!status.ok()) absl::FPrintF(stderr, "tensift-demo: %s\n", status.message());
  return status.ok() ? 0 : 1;
}
