// The C++ side of a benchmark: a program that runs one job whenever tests/bench/worker.py asks, so
// that its runs take turns with those of its peers.
//
//   bench_NAME FOLDER fresh|reused ARGUMENT...
//
// It answers a line "time" with the seconds that one run took, and "check" with the CRC-32 of one
// run's result.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/base/error.h"
#include "core/program/program.h"

namespace tensift::bench {

// It outlives the job.
struct Setup {
  TensorMap operands;  // The folder's .npy files, by stem.
  Allocator& memory;   // For results: new pages every time, or those of the last run.
  std::vector<std::string> arguments;
};

using Job = std::function<absl::StatusOr<Tensor>()>;

// The whole of main.
int Serve(int argc, char** argv, absl::FunctionRef<absl::StatusOr<Job>(Setup&)> prepare);

}  // namespace tensift::bench
