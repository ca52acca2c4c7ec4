// Finds the size from which a server's GPU answers a select sooner than its CPU.
//
// Usage: gpu_crossover BITS   tries sizes up to 2^BITS, on the server at $TENSIFT_TEST_SERVER
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <random>
#include <string>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "client/cpp/client.h"
#include "tests/gpu_check/timing.h"

namespace tensift {
namespace {

constexpr int kRuns = 5;

// Half of the elements are positive.
absl::StatusOr<std::pair<Tensor, Tensor>> MakeOperands(int64_t size) {
  ASSIGN_OR_RETURN(Tensor x, Tensor::Allocate(DType::kFloat32, {size}));
  ASSIGN_OR_RETURN(Tensor mask, Tensor::Allocate(DType::kBool, {size}));
  auto* const values = x.buffer.data<float>();
  auto* const flags = mask.buffer.data<bool>();
  std::minstd_rand random;
  for (int64_t i = 0; i < size; ++i) {
    const bool positive = random() % 2 != 0;
    values[i] = positive ? 1 : -1;
    flags[i] = positive;
  }
  return std::pair(std::move(x), std::move(mask));
}

absl::StatusOr<double> TimeSelect(const Client& client, const std::string& device, int64_t size,
                                  bool resident) {
  const CallOptions options{.device = device};
  ASSIGN_OR_RETURN(const auto operands, MakeOperands(size));
  Expr select = MaskedSelect(operands.first, operands.second);
  if (resident) {
    RETURN_IF_ERROR(client.Put(device, operands.first, {}, options).status());
    select = MaskedSelect(Load(device), Load(device) > 0);
  }
  return MedianSeconds(kRuns, [&] { return client.Evaluate(select, options).status(); });
}

absl::Status Compare(const Client& client, bool has_gpu, bool resident, int most_bits) {
  absl::PrintF("%s, float32, half true, whole call in ms\n%10s %10s %10s\n",
               resident ? "t[t > 0] of a resident tensor" : "x[mask] with both sent", "elements",
               "cpu", has_gpu ? "cuda" : "");
  int wins_from = 0;
  for (int bits = 10; bits <= most_bits; bits += 2) {
    const int64_t size = int64_t{1} << bits;
    ASSIGN_OR_RETURN(const double cpu, TimeSelect(client, "cpu", size, resident));
    absl::PrintF("%10s %10.3f", absl::StrCat("2^", bits), cpu * 1e3);
    if (has_gpu) {
      ASSIGN_OR_RETURN(const double gpu, TimeSelect(client, "cuda", size, resident));
      absl::PrintF(" %10.3f", gpu * 1e3);
      if (gpu >= cpu) wins_from = 0;
      if (gpu < cpu && wins_from == 0) wins_from = bits;
    }
    absl::PrintF("\n");
  }
  if (wins_from > 0) absl::PrintF("The GPU wins from 2^%d elements on.\n", wins_from);
  if (wins_from == 0 && has_gpu) absl::PrintF("The CPU still wins at the largest size.\n");
  return absl::OkStatus();
}

absl::Status Main(const std::string& address, int most_bits) {
  ASSIGN_OR_RETURN(const Client client, Client::Create({.address = address}));
  ASSIGN_OR_RETURN(const ServerInfo info, client.Info());
  RETURN_IF_ERROR(Compare(client, info.devices.size() > 1, /*resident=*/false, most_bits));
  return Compare(client, info.devices.size() > 1, /*resident=*/true, most_bits);
}

}  // namespace
}  // namespace tensift

int main(int argc, char** argv) {
  setlinebuf(stdout);  // The report keeps what came before a time limit.
  const char* const address = std::getenv("TENSIFT_TEST_SERVER");
  int bits = 0;
  const absl::Status status =
      address && argc == 2 && absl::SimpleAtoi(argv[1], &bits)
          ? tensift::Main(address, bits)
          : absl::InvalidArgumentError("Usage: TENSIFT_TEST_SERVER=ADDRESS gpu_crossover BITS");
  if (!status.ok()) std::cout << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
