#include "server/store/edits.h"

#include <algorithm>
#include <cstdlib>
#include <string>
#include <utility>
#include <variant>

#include "core/base/units.h"
#include "server/ops/axes.h"
#include "server/ops/dense.h"
#include "server/ops/mask.h"

namespace tensift::store {
namespace {

using ops::AxesOf;
using ops::Formula;
using ops::Patch;
using ops::Slicing;

// Cuts a shape into *boxes* of at most `most` elements, which follow one another in row-major
// order.
absl::Status ForEachBox(const Shape& shape, int64_t most,
                        absl::FunctionRef<absl::Status(const Slicing&)> visit) {
  Slicing box = Slicing::All(shape);
  if (ElementCount(shape) <= most) return visit(box);
  int cut = 0;
  while (ElementCount(ShapeSpan(shape).subspan(cut + 1)) > most) box.axes[cut++].size = 1;
  const int64_t step = most / ElementCount(ShapeSpan(shape).subspan(cut + 1));
  for (box.starts.assign(cut + 1, 0); box.starts[0] < shape[0];) {
    box.axes[cut].size = std::min(step, shape[cut] - box.starts[cut]);
    RETURN_IF_ERROR(visit(box));
    box.starts[cut] += step;
    for (int axis = cut; axis > 0 && box.starts[axis] >= shape[axis]; --axis) {
      box.starts[axis] = 0;
      ++box.starts[axis - 1];
    }
  }
  return absl::OkStatus();
}

// The formula's elements, or its bits, in host memory. On the CPU a run of a buffer is not copied.
absl::StatusOr<Buffer> Fetch(ops::Context& context, const Formula& formula) {
  Tensor tensor{formula.type().dtype, formula.shape()};
  if (formula.is_view() && !formula.type().is_bit &&
      (formula.size() == 1 || formula.layout().Merged().IsRun())) {
    tensor.buffer =
        formula.buffer().Part(formula.layout().offset * Width(tensor.dtype), tensor.byte_size());
  } else {
    ASSIGN_OR_RETURN(tensor, ops::Computed(context, formula));
  }
  ASSIGN_OR_RETURN(tensor, context.Download(std::move(tensor)));
  RETURN_IF_ERROR(context.Wait());
  return tensor.buffer.Part(0, tensor.buffer_size());
}

template <class Items>
absl::Status FetchInto(ops::Context& context, const Formula& formula, Items& items) {
  using Item = Items::value_type;
  ASSIGN_OR_RETURN(const Buffer bytes, Fetch(context, formula));
  items.assign(bytes.data<Item>(), bytes.data<Item>(bytes.size() / sizeof(Item)));
  return absl::OkStatus();
}

// Turns one patch into edits, a box at a time.
class Translator {
 public:
  Translator(ops::Context& context, const Layout& region, const Formula& values,
             absl::FunctionRef<absl::Status(const Edit&)> take)
      : context_(context),
        region_(region),
        values_(values),
        width_(Width(values.type().dtype)),
        is_constant_(values.Unbroadcast().size() == 1),
        take_(take) {}

  absl::Status operator()(Patch::Everywhere) {
    return ForEachEdit(values_.shape(), [&](const Slicing& box, Edit& edit) {
      const Layout where = box.Of(region_).Merged();
      const bool has_runs = std::abs(where.axes.back().stride) == 1;
      SetRows(edit, where, where.axes.size() - (has_runs ? 1 : 0));
      return Emit(edit, values_.Sliced(box));
    });
  }

  absl::Status operator()(const Patch::UnderMask& under) {
    const Formula mask(ops::kBit, under.bits.buffer, under.layout);
    return ForEachEdit(mask.shape(), [&](const Slicing& box, Edit& edit) -> absl::Status {
      ASSIGN_OR_RETURN(const ops::Filter rows, PlaceUnder(edit, box.Of(region_), mask.Sliced(box)));
      if (rows.mask.trues == 0) return absl::OkStatus();
      if (is_constant_) return Emit(edit, values_);
      ASSIGN_OR_RETURN(const ops::Value chosen,
                       ops::Select(values_.Sliced(box), rows.cover, rows.mask));
      ASSIGN_OR_RETURN(const Formula values, ops::FormulaOf(context_, chosen));
      return Emit(edit, values);
    });
  }

  absl::Status operator()(const Patch::InOrder& order) {
    const Formula mask(ops::kBit, order.mask.bits.buffer, order.layout);
    Layout run = ops::LayoutOf(mask.shape());
    run.offset = region_.offset;
    int64_t used = 0;
    return ForEachEdit(mask.shape(), [&](const Slicing& box, Edit& edit) -> absl::Status {
      ASSIGN_OR_RETURN(const ops::Filter rows, PlaceUnder(edit, box.Of(run), mask.Sliced(box)));
      const int64_t count = rows.mask.trues * edit.inner.size();
      if (count == 0) return absl::OkStatus();
      const Layout next{std::exchange(used, used + count), {{count, 1}}};
      return Emit(edit, Formula(values_.type(), values_.buffer(), next));
    });
  }

  absl::Status operator()(const ops::Picked& at) {
    const size_t first = at.outer.axes.size();
    const size_t last = first + at.offsets.shape.size();
    const Layout where = at.WithoutOffsets();
    const Shape shape = at.shape();
    const Formula offsets = Formula(at.offsets).Broadcast(ShapeSpan(shape).first(last));

    return ForEachEdit(shape, [&](const Slicing& box, Edit& edit) -> absl::Status {
      const Layout part = box.Of(where);
      SetRows(edit, part, last);
      edit.outer.axes.resize(first);
      Slicing picks{box.starts, {box.axes.begin() + first, box.axes.begin() + last}};
      picks.starts.resize(last);
      RETURN_IF_ERROR(FetchInto(context_, offsets.Sliced(picks), edit.offsets));
      return Emit(edit, values_.Sliced(box));
    });
  }

 private:
  absl::Status ForEachEdit(const Shape& shape,
                           absl::FunctionRef<absl::Status(const Slicing&, Edit&)> make) const {
    return ForEachBox(shape, kMaxEditElements / (is_constant_ ? 1 : width_),
                      [&](const Slicing& box) {
                        Edit edit{.width = width_};
                        return make(box, edit);
                      });
  }

  // The first `axes` of `where` say where each row starts.
  static void SetRows(Edit& edit, const Layout& where, size_t axes) {
    edit.outer = AxesOf(where, 0, axes);
    edit.outer.offset = where.offset;
    edit.inner = AxesOf(where, axes, where.axes.size());
  }

  // Elements that share a bit make one row. Returns the filter that selects the rows.
  absl::StatusOr<ops::Filter> PlaceUnder(Edit& edit, const Layout& where, const Formula& mask) {
    size_t axes = mask.shape().size();
    while (axes > 0 && mask.layout().axes[axes - 1].stride == 0) --axes;
    SetRows(edit, where, axes);
    Slicing leading = Slicing::All(mask.shape());
    leading.axes.resize(axes);
    ASSIGN_OR_RETURN(ops::CountedMask counted,
                     ops::Count(context_, ops::Value(mask.Sliced(leading))));
    RETURN_IF_ERROR(context_.Wait());
    if (counted.trues > counted.bits.size() / kernels::kWordBits) {
      RETURN_IF_ERROR(FetchInto(context_, Formula(counted.bits), edit.mask));
    } else if (counted.trues > 0) {
      ASSIGN_OR_RETURN(Tensor offsets,
                       ops::Positions(context_, counted, std::exchange(edit.outer, {})));
      RETURN_IF_ERROR(FetchInto(context_, Formula(std::move(offsets)), edit.offsets));
    }
    const Shape rows = leading.shape();
    return ops::Filter{{{}, rows, ops::ShapeOf(edit.inner), rows}, std::move(counted)};
  }

  absl::Status Emit(Edit& edit, const Formula& values) {
    RETURN_IF_ERROR(FetchInto(
        context_, values.Unbroadcast().size() == 1 ? values.Unbroadcast() : values, edit.values));
    return take_(edit);
  }

  ops::Context& context_;
  const Layout& region_;
  const Formula& values_;
  const int width_;
  const bool is_constant_;
  const absl::FunctionRef<absl::Status(const Edit&)> take_;
};

}  // namespace

absl::Status ForEachPiece(ops::Context& context, const Formula& formula,
                          absl::FunctionRef<absl::Status(std::string_view)> take) {
  if (formula.size() == 0) return absl::OkStatus();
  const int64_t most = kMiB / Width(formula.type().dtype);
  return ForEachBox(formula.shape(), most, [&](const Slicing& box) -> absl::Status {
    ASSIGN_OR_RETURN(const Buffer bytes, Fetch(context, formula.Sliced(box)));
    return take({bytes.data<char>(), static_cast<size_t>(bytes.size())});
  });
}

absl::Status ForEachEdit(ops::Context& context, const Layout& region, const Patch& patch,
                         absl::FunctionRef<absl::Status(const Edit&)> take) {
  return std::visit(Translator(context, region, patch.values, take), patch.where);
}

}  // namespace tensift::store
