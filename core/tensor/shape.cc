#include "core/tensor/shape.h"

#include <functional>
#include <numeric>
#include <utility>

#include "absl/strings/str_join.h"
#include "core/base/error.h"

namespace tensift {

std::string FormatShape(ShapeSpan shape) {
  return absl::StrCat("(", absl::StrJoin(shape, ", "), shape.size() == 1 ? ",)" : ")");
}

absl::Status CheckShape(ShapeSpan shape) {
  if (shape.size() > kMaxRank) {
    return Error(Reason::kInvalidTensor, "a shape has ", shape.size(), " axes; the most is ",
                 kMaxRank);
  }
  int64_t product = 1;
  for (int64_t size : shape) {
    if (size < 0) {
      return Error(Reason::kInvalidTensor, "shape ", FormatShape(shape), " has a negative size");
    }
    if (size == 0) continue;
    if (size > kMaxElements / product) {
      return Error(Reason::kInvalidTensor, "shape ", FormatShape(shape),
                   " overflows: its sizes multiply to more than 2^56");
    }
    product *= size;
  }
  return absl::OkStatus();
}

int64_t ElementCount(ShapeSpan shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

Shape Concat(ShapeSpan a, ShapeSpan b, ShapeSpan c) {
  Shape joined;
  for (ShapeSpan part : {a, b, c}) joined.insert(joined.end(), part.begin(), part.end());
  return joined;
}

std::optional<Shape> BroadcastShapes(ShapeSpan a, ShapeSpan b) {
  if (a.size() < b.size()) std::swap(a, b);
  Shape common(a.begin(), a.end());
  auto size = common.end() - b.size();
  for (int64_t other : b) {
    if (*size == 1) *size = other;
    if (other != 1 && other != *size) return std::nullopt;
    ++size;
  }
  return common;
}

}  // namespace tensift
