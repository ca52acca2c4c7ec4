// The right answers, one element at a time. A mistake of the server's cannot hide here: this uses
// none of its code, not even the conversions of core/tensor/cast.h.
#pragma once

#include "absl/status/statusor.h"
#include "client/cli/loadtest/data.h"

namespace tensift::loadtest {

// What `op` must give, when it is called as workload.cc calls it.
absl::StatusOr<Tensor> Reference(Op op, const Data& data);

// The real or imaginary part of an element. A long double holds every 64-bit integer exactly.
long double RealPart(const Tensor& tensor, int64_t index);
long double ImaginaryPart(const Tensor& tensor, int64_t index);

}  // namespace tensift::loadtest
