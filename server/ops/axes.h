// Rules about axes and shapes that several operations share, with their messages.
#pragma once

#include <bitset>
#include <cstdint>
#include <initializer_list>
#include <string_view>

#include "absl/status/statusor.h"
#include "core/tensor/layout.h"
#include "server/ops/slicing.h"

namespace tensift::ops {

// A row-major tensor, with one axis for each of `shape`. Those of size one have stride zero.
Layout LayoutOf(ShapeSpan shape);
Shape ShapeOf(const Layout& layout);

// The axes from `begin` up to `end`, at offset zero.
Layout AxesOf(const Layout& layout, size_t begin, size_t end);

// The axes of a shape in two groups: those listed, in that order, and the rest in their own order.
struct Partition {
  Slicing listed;
  Slicing rest;
};

// Negative axes count from the end. `field` is what a message calls the list.
absl::StatusOr<Partition> PartitionAxes(ShapeSpan shape, ShapeSpan axes, std::string_view field);

// One of `rank` axes. Negative counts from the end.
absl::StatusOr<int> ResolveAxis(int64_t axis, int rank, std::string_view field = "axis");

// Some of a shape's axes.
class AxisSet {
 public:
  AxisSet() = default;
  static AxisSet All(int rank) { return Range(0, rank); }
  static AxisSet Range(int begin, int end);
  // As PartitionAxes takes them.
  static absl::StatusOr<AxisSet> Of(ShapeSpan shape, ShapeSpan axes, std::string_view field);

  bool has(size_t axis) const { return axes_[axis]; }
  void Add(size_t axis) { axes_.set(axis); }

  // The product of their sizes.
  int64_t SizeIn(ShapeSpan shape) const;
  // The shape without them, and with a size of one for each.
  Shape Without(ShapeSpan shape) const;
  Shape Collapsed(ShapeSpan shape) const;

  // Moves them to the end, in their own order.
  Slicing ToEnd(ShapeSpan shape) const;

 private:
  std::bitset<kMaxRank> axes_;
};

// A position before, between or after `rank` axes. Negative counts from the end.
absl::StatusOr<int> ResolveBound(int64_t bound, int rank, std::string_view field,
                                 std::string_view operand);

// Refuses a result with too many axes or elements.
absl::Status CheckResult(ShapeSpan shape);

struct NamedShape {
  std::string_view name;
  ShapeSpan shape;
};

// The shape that all the operands grow to.
absl::StatusOr<Shape> BroadcastTogether(std::initializer_list<NamedShape> operands);

// Refuses a value that cannot be assigned to elements of shape `target`. As in NumPy, it may have
// extra leading axes of size 1.
absl::Status CheckAssignable(ShapeSpan value, ShapeSpan target);

}  // namespace tensift::ops
