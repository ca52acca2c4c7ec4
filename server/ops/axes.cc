#include "server/ops/axes.h"

#include <algorithm>
#include <iterator>

#include "core/base/error.h"

namespace tensift::ops {
namespace {

absl::Status CheckBroadcast(const NamedShape& a, const NamedShape& b) {
  const size_t rank = std::max(a.shape.size(), b.shape.size());
  for (size_t back = std::min(a.shape.size(), b.shape.size()); back > 0; --back) {
    const int64_t m = a.shape[a.shape.size() - back];
    const int64_t n = b.shape[b.shape.size() - back];
    if (m == n || m == 1 || n == 1) continue;
    return Error(Reason::kShapeMismatch, a.name, " shape ", FormatShape(a.shape),
                 " does not broadcast with ", b.name, " shape ", FormatShape(b.shape), ": axis ",
                 rank - back, " is ", m, " and ", n);
  }
  return absl::OkStatus();
}

}  // namespace

Layout LayoutOf(ShapeSpan shape) { return Layout::Broadcast(shape, shape); }

Shape ShapeOf(const Layout& layout) {
  Shape shape;
  for (const Axis& axis : layout.axes) shape.push_back(axis.size);
  return shape;
}

Layout AxesOf(const Layout& layout, size_t begin, size_t end) {
  return {.axes = {layout.axes.begin() + begin, layout.axes.begin() + end}};
}

absl::StatusOr<Partition> PartitionAxes(ShapeSpan shape, ShapeSpan axes, std::string_view field) {
  const int64_t rank = std::ssize(shape);
  const Slicing all = Slicing::All(shape);
  Partition parts;
  uint64_t listed = 0;
  for (const int64_t given : axes) {
    if (given < -rank || given >= rank) {
      return Error(Reason::kInvalidAxis, field, " has axis ", given, ", but x shape ",
                   FormatShape(shape), " has ", rank, " axes");
    }
    const int64_t axis = given < 0 ? given + rank : given;
    if (listed >> axis & 1) {
      return Error(Reason::kInvalidAxis, field, " ", FormatShape(axes), " has axis ", axis,
                   " twice");
    }
    listed |= uint64_t{1} << axis;
    parts.listed.axes.push_back(all.axes[axis]);
  }
  for (int64_t axis = 0; axis < rank; ++axis) {
    if (!(listed >> axis & 1)) parts.rest.axes.push_back(all.axes[axis]);
  }
  return parts;
}

absl::StatusOr<int> ResolveAxis(int64_t axis, int rank, std::string_view field) {
  if (axis < -rank || axis >= rank) {
    return Error(Reason::kInvalidAxis, field, " ", axis, " is out of bounds for ", rank,
                 rank == 1 ? " axis" : " axes");
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

AxisSet AxisSet::Range(int begin, int end) {
  AxisSet set;
  while (begin < end) set.Add(begin++);
  return set;
}

absl::StatusOr<AxisSet> AxisSet::Of(ShapeSpan shape, ShapeSpan axes, std::string_view field) {
  ASSIGN_OR_RETURN(const Partition parts, PartitionAxes(shape, axes, field));
  AxisSet set;
  for (const Slicing::Range& range : parts.listed.axes) set.Add(range.source);
  return set;
}

int64_t AxisSet::SizeIn(ShapeSpan shape) const {
  int64_t size = 1;
  for (size_t axis = 0; axis < shape.size(); ++axis) size *= has(axis) ? shape[axis] : 1;
  return size;
}

Shape AxisSet::Without(ShapeSpan shape) const {
  Shape rest;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (!has(axis)) rest.push_back(shape[axis]);
  }
  return rest;
}

Shape AxisSet::Collapsed(ShapeSpan shape) const {
  Shape ones(shape.begin(), shape.end());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (has(axis)) ones[axis] = 1;
  }
  return ones;
}

Slicing AxisSet::ToEnd(ShapeSpan shape) const {
  Slicing slicing = Slicing::All(shape);
  std::ranges::stable_sort(slicing.axes, {},
                           [&](const Slicing::Range& one) { return has(one.source); });
  return slicing;
}

absl::StatusOr<int> ResolveBound(int64_t bound, int rank, std::string_view field,
                                 std::string_view operand) {
  if (bound < -rank || bound > rank) {
    return Error(Reason::kInvalidAxis, field, " is ", bound, ", but ", operand, " has rank ", rank);
  }
  return static_cast<int>(bound < 0 ? bound + rank : bound);
}

absl::Status CheckResult(ShapeSpan shape) {
  absl::Status status = CheckShape(shape);
  if (status.ok()) return status;
  return Error(shape.size() > kMaxRank ? Reason::kInvalidIndex : Reason::kMemoryLimit,
               "the result cannot be held: ", status.message(), "; work in parts");
}

absl::StatusOr<Shape> BroadcastTogether(std::initializer_list<NamedShape> operands) {
  Shape shape;
  for (const NamedShape& operand : operands) {
    for (const NamedShape* earlier = operands.begin(); earlier != &operand; ++earlier) {
      RETURN_IF_ERROR(CheckBroadcast(*earlier, operand));
    }
    shape = *BroadcastShapes(shape, operand.shape);
  }
  RETURN_IF_ERROR(Within("the operands broadcast too far", CheckShape(shape)));
  return shape;
}

absl::Status CheckAssignable(ShapeSpan value, ShapeSpan target) {
  for (size_t back = 1; back <= value.size(); ++back) {
    const int64_t size = value[value.size() - back];
    if (size == 1 || (back <= target.size() && size == target[target.size() - back])) continue;
    return Error(Reason::kShapeMismatch, "value shape ", FormatShape(value),
                 " does not broadcast to the shape being assigned, ", FormatShape(target));
  }
  return absl::OkStatus();
}

}  // namespace tensift::ops
