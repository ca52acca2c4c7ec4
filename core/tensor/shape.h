#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "core/base/units.h"

namespace tensift {

inline constexpr int kMaxRank = 64;
// Keeps a tensor's size in bytes, and sums of a few such sizes, inside an int64_t.
inline constexpr int64_t kMaxElements = int64_t{1} << 56;

using Shape = absl::InlinedVector<int64_t, 6>;
using ShapeSpan = absl::Span<const int64_t>;

// As Python prints a tuple: "()", "(3,)", "(3, 4)".
std::string FormatShape(ShapeSpan shape);

// Refuses too many axes, a negative size, and non-zero sizes whose product passes kMaxElements.
absl::Status CheckShape(ShapeSpan shape);

// For a shape that CheckShape accepts, or a part of one.
int64_t ElementCount(ShapeSpan shape);

Shape Concat(ShapeSpan a, ShapeSpan b, ShapeSpan c = {});

// The shape that both grow to under NumPy's broadcasting, if there is one.
std::optional<Shape> BroadcastShapes(ShapeSpan a, ShapeSpan b);

}  // namespace tensift
