#pragma once

#include <optional>
#include <string>

#include "client/cli/loadtest/settings.h"
#include "core/tensor/tensor.h"

namespace tensift::loadtest {

// What reports call a result that differs from the reference.
inline constexpr std::string_view kWrongResult = "WRONG_RESULT";

// The first difference between two results of `op`, in words. Every bit counts, but for those of a
// NaN that was computed.
std::optional<std::string> Difference(Op op, const Tensor& actual, const Tensor& expected);

}  // namespace tensift::loadtest
