// The tensors that requests work on: the user's, or random ones that depend on the seed alone.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "client/cli/loadtest/settings.h"
#include "core/program/program.h"
#include "core/tensor/tensor.h"

namespace tensift::loadtest {

struct GivenData {
  std::optional<Tensor> x;
  std::optional<Tensor> mask;
  std::optional<DType> dtype;
};

// No tensor is packed, and a bool is 0 or 1. One that the mix does not use may be left out.
struct Data {
  // How many elements of x one element of the mask stands for, and how many lie in one row.
  int64_t block() const { return x.size() / mask.size(); }
  int64_t row() const { return x.size() / x.shape[0]; }

  Tensor x;          // Has an axis and an element.
  Tensor mask;       // Has the shape of x, or of its first axes.
  int64_t kept = 0;  // The mask's true elements.
  Tensor value;      // 0-d.
  Tensor values;     // Has the shape of x[mask].
  Tensor rows;       // Indices into x's first axis, with repeats; as many as the density says.
  Tensor patch;      // Has the shape of x[rows].

  std::map<std::string, Program> programs;  // By the texts of the mix.
};

absl::StatusOr<Data> MakeData(const Settings& settings, const GivenData& given);

}  // namespace tensift::loadtest
