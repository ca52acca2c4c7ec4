// The kernels of one primitive, in order, and the scratch that they share.
#pragma once

#include <cstdint>
#include <utility>
#include <variant>
#include <vector>

#include "core/base/overloaded.h"
#include "kernels/cuda/kernel.h"

namespace tensift::kernels::cuda {

class KernelList {
 public:
  // `scratch` may be null, to find out how much is needed.
  explicit KernelList(void* scratch) : scratch_(reinterpret_cast<uintptr_t>(scratch)) {}

  // Runs `body` for the threads from `skipped` up to `threads`.
  void Add(int64_t threads, const Body& body, int64_t skipped = 0) {
    if (threads > skipped) kernels_.emplace_back(Grid{skipped, threads, body});
  }

  // CUB's workspace is filled in later. It is what follows the scratch that has been taken.
  void Add(const PrefixSum& sum) { kernels_.emplace_back(sum); }
  void Add(const SortPairs& sort) { kernels_.emplace_back(sort); }

  template <class T>
  T* Take(int64_t count) {
    const int64_t bytes = CeilDiv(count * int64_t{sizeof(T)}, kVectorBytes) * kVectorBytes;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return reinterpret_cast<T*>(scratch_ + std::exchange(taken_, taken_ + bytes));
  }

  int64_t taken_bytes() const { return taken_; }

  std::vector<Kernel> Finish() {
    void* const workspace = Take<std::byte>(0);
    const Overloaded give{[](Grid&) {}, [=](auto& of_cub) { of_cub.workspace = workspace; }};
    for (Kernel& kernel : kernels_) std::visit(give, kernel);
    return std::move(kernels_);
  }

 private:
  uintptr_t scratch_;
  int64_t taken_ = 0;
  std::vector<Kernel> kernels_;
};

}  // namespace tensift::kernels::cuda
