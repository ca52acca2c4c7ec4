#include "tests/kernels/cuda/host_kernels.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include "tensor/overloaded.h"

namespace tensift {
namespace {

using kernels::cuda::Grid;
using kernels::cuda::Kernel;
using kernels::cuda::PrefixSum;
using kernels::cuda::SortPairs;

// Kernels and their parts share a few names for their pointers.
template <class Part>
void CollectBuffers(const Part& part, std::vector<const void*>& buffers) {
  if constexpr (std::is_pointer_v<Part>) buffers.push_back(part);
  if constexpr (requires { part.body; }) {
    std::visit([&](const auto& body) { CollectBuffers(body, buffers); }, part.body);
  }
#define TENSIFT_COLLECT(field) \
  if constexpr (requires { part.field; }) CollectBuffers(part.field, buffers);
  // clang-format off
  TENSIFT_COLLECT(a) TENSIFT_COLLECT(b) TENSIFT_COLLECT(bytes) TENSIFT_COLLECT(counts)
  TENSIFT_COLLECT(data) TENSIFT_COLLECT(first_bad) TENSIFT_COLLECT(from) TENSIFT_COLLECT(indices)
  TENSIFT_COLLECT(keys) TENSIFT_COLLECT(mask) TENSIFT_COLLECT(offsets) TENSIFT_COLLECT(out)
  TENSIFT_COLLECT(picks) TENSIFT_COLLECT(to) TENSIFT_COLLECT(values) TENSIFT_COLLECT(words)
  TENSIFT_COLLECT(workspace) TENSIFT_COLLECT(x)
  // clang-format on
#undef TENSIFT_COLLECT
}

void Run(const Grid& grid, std::mt19937_64& random) {
  std::vector<int64_t> threads(grid.threads);
  std::iota(threads.begin(), threads.end(), 0);
  std::ranges::shuffle(threads, random);
  VisitFunction(grid.body, [&](const auto& function) {
    for (const int64_t thread : threads) function(grid.first + thread * grid.step);
  });
}

void Run(const PrefixSum& sum) {
  std::memset(sum.workspace, 0xCB, kHostWorkspaceBytes);
  int64_t total = 0;
  for (int64_t i = 0; i < sum.size; ++i) total += std::exchange(sum.values[i], total);
}

void Run(const SortPairs& sort) {
  std::memset(sort.workspace, 0xCB, kHostWorkspaceBytes);
  std::vector<std::pair<int64_t, int64_t>> order(sort.size);
  for (int64_t i = 0; i < sort.size; ++i) order[i] = {sort.keys[i], i};
  std::ranges::sort(order);
  for (int64_t i = 0; i < sort.size; ++i) {
    sort.sorted_keys[i] = order[i].first;
    sort.sorted_values[i] = sort.values[order[i].second];
  }
}

}  // namespace

std::vector<const void*> BuffersOf(const Kernel& kernel) {
  std::vector<const void*> buffers;
  std::visit([&](const auto& chosen) { CollectBuffers(chosen, buffers); }, kernel);
  return buffers;
}

void RunOnHost(const Kernel& kernel, std::mt19937_64& random) {
  std::visit(Overloaded{[&](const Grid& grid) { Run(grid, random); },
                        [](const auto& library_call) { Run(library_call); }},
             kernel);
}

}  // namespace tensift
