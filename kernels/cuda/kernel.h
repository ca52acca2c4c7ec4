// What a GPU can be asked to run, as plain data.
#pragma once

#include <cstdint>
#include <variant>

#include "kernels/cuda/bit_threads.h"
#include "kernels/cuda/block_threads.h"
#include "kernels/cuda/move_threads.h"
#include "kernels/cuda/value_threads.h"

namespace tensift::kernels::cuda {

using Body = std::variant<CompressBlocks, ExpandBlocks, BlendBlocks, CompressRuns, ExpandRuns,
                          BlendRuns, CopyRuns, GatherRuns, ScatterRuns, PackParcels, UnpackParcels,
                          CountBlocks, ListPositions, CombineWords, CombineBytes, CastElements,
                          CompareBytes, CalculateElements, SumElements, ScaleIndices, Iota>;

// Thread t calls `body` with first + t * step. Threads run in any order, and share nothing.
struct Grid {
  int64_t threads;
  int64_t first;
  int64_t step;
  Body body;
};

// Replaces each value by the sum of those before it.
struct PrefixSum {
  int64_t size;
  int64_t* values;
  void* workspace;
};

// Sorts pairs by key, and keeps those with equal keys in order.
struct SortPairs {
  int64_t size;
  const int64_t* keys;
  const int64_t* values;
  int64_t* sorted_keys;
  int64_t* sorted_values;
  void* workspace;
};

using Kernel = std::variant<Grid, PrefixSum, SortPairs>;

template <class Generic, class T>
struct ForElement {
  TENSIFT_HOST_DEVICE void operator()(int64_t i) const { body.template Run<T>(i); }

  Generic body;
};

// Calls `visit` with the function that a thread runs. A body with a `width` holds elements in
// registers, and has a function for each width.
template <class Visitor>
decltype(auto) VisitFunction(const Body& body, Visitor&& visit) {
  return std::visit(
      [&]<class Chosen>(const Chosen& chosen) {
        if constexpr (requires { chosen.width; }) {
          return VisitWidth(chosen.width,
                            [&]<class T>(T) { return visit(ForElement<Chosen, T>{chosen}); });
        } else {
          return visit(chosen);
        }
      },
      body);
}

}  // namespace tensift::kernels::cuda
