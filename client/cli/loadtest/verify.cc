#include "client/cli/loadtest/verify.h"

#include <cmath>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "client/cli/loadtest/reference.h"
#include "core/tensor/scalar.h"

namespace tensift::loadtest {

std::optional<std::string> Difference(Op op, const Tensor& actual, const Tensor& expected) {
  if (actual.dtype != expected.dtype || actual.shape != expected.shape) {
    return absl::StrCat(NameOf(op), " gave ", Describe(actual), ", not ", Describe(expected));
  }
  const auto same = [&](int64_t offset, int64_t bytes) {
    return std::memcmp(actual.buffer.data(offset), expected.buffer.data(offset), bytes) == 0;
  };
  if (expected.size() == 0 || same(0, expected.byte_size())) return std::nullopt;

  const bool computes = op == Op::kCast || op == Op::kArithmetic;
  const int width = Width(expected.dtype);
  for (int64_t i = 0, size = expected.size(); i < size; ++i) {
    if (same(i * width, width)) continue;
    if (computes && std::isnan(RealPart(actual, i)) && std::isnan(RealPart(expected, i))) continue;
    return absl::StrCat(NameOf(op), " gave ", FormatScalar(ElementAt(actual, i)), " as element ", i,
                        ", not ", FormatScalar(ElementAt(expected, i)));
  }
  return std::nullopt;
}

}  // namespace tensift::loadtest
