// The routines that see the same elements in another way, or pick among them.

#include <algorithm>

#include "server/ops/routines/arguments.h"
#include "server/ops/routines/routines.h"
#include "server/ops/selection.h"

namespace tensift::ops {
namespace {

Term Transpose(Arguments& given) {
  const Term x = given.Array();
  Slicing order = Slicing::All(x.shape());
  std::ranges::reverse(order.axes);
  if (!given.Has("axes")) return x.Sliced(order);
  const Shape axes = given.Integers("axes");
  if (std::ssize(axes) != x.rank()) {
    return Error(Reason::kInvalidValue, "axes ", FormatShape(axes), " must name each of ", x.rank(),
                 " axes");
  }
  ASSIGN_OR_RETURN(const Partition parts, PartitionAxes(x.shape(), axes, "axes"));
  return x.Sliced(parts.listed);
}

Term MatrixTranspose(Arguments& given) {
  const Term x = given.Array();
  if (x.rank() < 2) return Error(Reason::kInvalidValue, "x must have at least two axes");
  return x.Moved(x.rank() - 1, x.rank() - 2);
}

Term SwapAxes(Arguments& given) {
  const Term x = given.Array();
  ASSIGN_OR_RETURN(const int first, ResolveAxis(given.Integer("axis1", 0), x.rank(), "axis1"));
  ASSIGN_OR_RETURN(const int second, ResolveAxis(given.Integer("axis2", 0), x.rank(), "axis2"));
  Slicing order = Slicing::All(x.shape());
  std::swap(order.axes[first], order.axes[second]);
  return x.Sliced(order);
}

Term MoveAxis(Arguments& given) {
  const Term x = given.Array();
  ASSIGN_OR_RETURN(const Partition from,
                   PartitionAxes(x.shape(), given.Integers("source"), "source"));
  ASSIGN_OR_RETURN(const Partition to,
                   PartitionAxes(x.shape(), given.Integers("destination"), "destination"));
  if (from.listed.axes.size() != to.listed.axes.size()) {
    return Error(Reason::kInvalidValue,
                 "source and destination must have as many axes as each other");
  }
  Slicing order = Slicing::All(x.shape());
  for (const auto side : {&Partition::listed, &Partition::rest}) {
    for (size_t i = 0; i < (from.*side).axes.size(); ++i) {
      order.axes[(to.*side).axes[i].source] = (from.*side).axes[i];
    }
  }
  return x.Sliced(order);
}

Term Squeeze(Arguments& given) {
  const Term x = given.Array();
  Shape shape = x.shape();
  if (!given.Has("axis")) {
    shape.erase(std::ranges::remove(shape, 1).begin(), shape.end());
    return x.Reshaped(shape);
  }
  ASSIGN_OR_RETURN(const AxisSet axes,
                   given.Axes(shape.empty() && !given.IsSequence("axis") ? Shape{1} : shape));
  if (axes.Collapsed(shape) != shape) {
    return Error(Reason::kInvalidValue, "only axes of size one can be squeezed out of shape ",
                 FormatShape(shape));
  }
  return x.Reshaped(axes.Without(shape));
}

Term ExpandDims(Arguments& given) {
  const Term x = given.Array();
  Shape shape(x.rank() + given.Items("axis").size(), 1);
  RETURN_IF_ERROR(CheckShape(shape));
  ASSIGN_OR_RETURN(const AxisSet added, given.Axes(shape));
  RETURN_IF_ERROR(given.status());
  for (size_t axis = 0, own = 0; axis < shape.size(); ++axis) {
    if (!added.has(axis)) shape[axis] = x.shape()[own++];
  }
  return x.Reshaped(shape);
}

Term Flip(Arguments& given) {
  const Term x = given.Array();
  ASSIGN_OR_RETURN(const AxisSet axes, given.Axes(x.shape()));
  Slicing slicing = Slicing::All(x.shape());
  for (Slicing::Range& range : slicing.axes) {
    const bool flips = axes.has(range.source) && range.size > 1;
    slicing.starts.push_back(flips ? range.size - 1 : 0);
    if (flips) range.step = -1;
  }
  return x.Sliced(slicing);
}

Term View(Arguments& given) {
  const Term x = given.Array();
  const DType dtype = given.DTypeOption().value_or(x.dtype());
  if (Width(dtype) == Width(x.dtype())) return x.Reinterpreted(dtype);
  return Error(Reason::kInvalidValue, x.dtype(),
               " can be viewed only as a dtype of the same width, not as ", dtype);
}

Term Take(Arguments& given) {
  const Term x = given.Array();
  ASSIGN_OR_RETURN(const auto along, given.AlongAxis(x.rank() == 0 ? x.Flat() : x, std::nullopt));
  const Term indices = given.Operand("indices");
  if (indices.kind() >= Kind::kFloat) {
    return Error(Reason::kWrongDtype, "indices are ", indices.dtype(), ", and must be integers");
  }
  Index<Value> index(along.axis, Slice{});
  if (indices.scalar() != nullptr) {
    index.emplace_back(given.Integer("indices", 0));
  } else {
    ASSIGN_OR_RETURN(index.emplace_back(),
                     (indices.kind() == Kind::kBool ? indices.Number() : indices).value());
  }
  return along.x.Then([&](Context& context, const Value& from) {
    return Indexed(context, from, std::move(index));
  });
}

// Along each other axis, the index is the position itself.
Term TakeAlongAxis(Arguments& given) {
  ASSIGN_OR_RETURN(const auto along, given.AlongAxis(given.Array(), -1));
  const Term indices = given.Array("indices");
  if (!IsInteger(indices.dtype())) {
    return Error(Reason::kInvalidIndex, "indices are ", indices.dtype(), ", and must be integers");
  }
  const Shape shape = along.x.shape();
  if (indices.rank() != along.x.rank()) {
    return Error(Reason::kInvalidValue, "indices has shape ", FormatShape(indices.shape()),
                 ", and must have as many axes as shape ", FormatShape(shape));
  }
  Index<Value> index;
  for (int axis = 0; axis < along.x.rank(); ++axis) {
    Shape own(shape.size(), 1);
    own[axis] = shape[axis];
    const Term item =
        axis == along.axis ? indices : RampAlong(given.context(), own, axis).Computed();
    ASSIGN_OR_RETURN(index.emplace_back(), item.value());
  }
  return along.x.Then([&](Context& context, const Value& from) {
    return Indexed(context, from, std::move(index));
  });
}

}  // namespace

std::vector<Implementation> Rearranging() {
  return {
      {"transpose", Transpose}, {"matrix_transpose", MatrixTranspose},
      {"swapaxes", SwapAxes},   {"moveaxis", MoveAxis},
      {"squeeze", Squeeze},     {"expand_dims", ExpandDims},
      {"flip", Flip},           {"view", View},
      {"take", Take},           {"take_along_axis", TakeAlongAxis},
  };
}

}  // namespace tensift::ops
