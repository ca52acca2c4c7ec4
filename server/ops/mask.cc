#include "server/ops/mask.h"

#include <algorithm>
#include <utility>

#include "server/ops/axes.h"
#include "server/ops/convert.h"

namespace tensift::ops {

absl::Status CheckBoolMask(const Tensor& mask) {
  if (mask.dtype == DType::kBool) return absl::OkStatus();
  return Error(Reason::kWrongDtype, "mask has dtype ", mask.dtype,
               " and must be bool; make one with a comparison such as mask != 0, or cast it");
}

absl::Status CheckMaskCovers(ShapeSpan mask, ShapeSpan x, int start) {
  const auto mismatch = [&](const auto&... why) {
    return Error(Reason::kInvalidIndex, "mask shape ", FormatShape(mask),
                 " does not match x shape ", FormatShape(x), " from axis ", start, ": ", why...);
  };
  if (start + mask.size() > x.size()) return mismatch("the mask has too many axes");
  for (size_t i = 0; i < mask.size(); ++i) {
    // NumPy lets an axis of size zero match any other.
    if (mask[i] != x[start + i] && mask[i] != 0) {
      return mismatch("axis ", start + i, " has size ", x[start + i], ", not ", mask[i]);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Tensor> BlockCounts(Context& context, const Tensor& bits) {
  if (bits.size() == 0) return Zeros(context, DType::kInt64, {1});
  const int64_t blocks = CeilDiv(bits.size(), kernels::kBlockBits);
  ASSIGN_OR_RETURN(Tensor counts, context.Allocate(DType::kInt64, {blocks + 1}));
  RETURN_IF_ERROR(context.Launch(kernels::CountBits{bits.buffer.data<uint64_t>(), bits.size(),
                                                    counts.buffer.data<int64_t>()}));
  return counts;
}

absl::StatusOr<CountedMask> Count(Context& context, Tensor mask, int64_t guess) {
  CountedMask counted;
  ASSIGN_OR_RETURN(counted.bits, Packed(context, std::move(mask)));
  ASSIGN_OR_RETURN(counted.counts, BlockCounts(context, counted.bits));
  const int64_t* total = counted.counts.buffer.data<int64_t>(counted.counts.size() - 1);
  ASSIGN_OR_RETURN(counted.trues, context.Read(total, std::min(guess, counted.bits.size())));
  return counted;
}

absl::Status WritePositions(Context& context, const CountedMask& mask, Layout layout,
                            int64_t* out) {
  if (mask.trues == 0) return absl::OkStatus();
  return context.Launch(
      kernels::Positions{mask.Over(Layout::Contiguous(mask.bits.size())), std::move(layout), out});
}

Layout MaskedView::Elements() const { return Join(outer, covered, inner); }

Layout MaskedView::MaskLayout() const {
  return Join(Layout::Broadcast({}, ShapeOf(outer)),
              Layout::Broadcast(mask_shape, ShapeOf(covered)),
              Layout::Broadcast({}, ShapeOf(inner)));
}

int64_t MaskedView::Repeats() const {
  return covered.size() / std::max<int64_t>(ElementCount(mask_shape), 1);
}

Shape MaskedView::SelectedShape(int64_t trues) const {
  return Concat(ShapeOf(outer), {trues * Repeats()}, ShapeOf(inner));
}

MaskedView Cover(const Layout& x, int start, const Shape& mask_shape) {
  const size_t end = start + mask_shape.size();
  MaskedView view{AxesOf(x, 0, start), AxesOf(x, start, end), AxesOf(x, end, x.axes.size()),
                  mask_shape};
  for (size_t i = 0; i < mask_shape.size(); ++i) view.covered.axes[i].size = mask_shape[i];
  return view;
}

absl::StatusOr<Tensor> Select(Context& context, const Tensor& x, const MaskedView& view,
                              Tensor mask) {
  ASSIGN_OR_RETURN(const CountedMask counted, Count(context, std::move(mask)));
  ASSIGN_OR_RETURN(Tensor out, context.Allocate(x.dtype, view.SelectedShape(counted.trues)));
  if (out.size() == 0) return out;
  RETURN_IF_ERROR(context.Launch(kernels::Compress{Width(x.dtype),
                                                   {x.buffer.data(), view.Elements()},
                                                   counted.Over(view.MaskLayout()),
                                                   out.buffer.data()}));
  return out;
}

}  // namespace tensift::ops
