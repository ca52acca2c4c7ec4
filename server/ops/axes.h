// Rules about axes and shapes that several operations share, with their messages.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "core/tensor/layout.h"

namespace tensift::ops {

// A row-major tensor, with one axis for each of `shape`.
Layout LayoutOf(ShapeSpan shape);
Shape ShapeOf(const Layout& layout);

// The axes from `begin` up to `end`, at offset zero.
Layout AxesOf(const Layout& layout, size_t begin, size_t end);
// The axes of each in turn, at the sum of their offsets.
Layout Join(const Layout& a, const Layout& b, const Layout& c = {});

// A layout cut in two: the listed axes in the order listed, and the rest in their own order.
struct Partition {
  Layout listed;
  Layout rest;
};

// Negative axes count from the end. `field` is what a message calls the list.
absl::StatusOr<Partition> PartitionAxes(const Layout& layout, ShapeSpan axes,
                                        std::string_view field);

// A position before, between or after `rank` axes. Negative counts from the end.
absl::StatusOr<int> ResolveBound(int64_t bound, int rank, std::string_view field,
                                 std::string_view operand);

struct NamedShape {
  std::string_view name;
  ShapeSpan shape;
};

// The shape that all the operands grow to.
absl::StatusOr<Shape> BroadcastTogether(std::initializer_list<NamedShape> operands);

// A value as it looks when assigned to `target` elements. As in NumPy, it may have extra leading
// axes of size 1.
absl::StatusOr<Layout> BroadcastValue(ShapeSpan value, ShapeSpan target);

}  // namespace tensift::ops
