#include "server/ops/mask.h"

#include <algorithm>
#include <utility>

#include "server/ops/axes.h"
#include "server/ops/elementwise.h"

namespace tensift::ops {

absl::Status CheckBoolMask(const Value& mask) {
  if (mask.dtype() == DType::kBool) return absl::OkStatus();
  return Error(Reason::kWrongDtype, "mask has dtype ", mask.dtype(),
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

absl::StatusOr<Tensor> BitsOf(Context& context, const Value& mask) {
  std::optional<Tensor>& bits = mask.state().bits;
  if (!bits) {
    ASSIGN_OR_RETURN(bits, DenseAs(context, mask, kBit));
  }
  return *bits;
}

absl::StatusOr<Tensor> CountsOf(Context& context, const Value& mask) {
  if (mask.size() == 0) return DenseAs(context, Scalar(false), {DType::kInt64});
  std::optional<Tensor>& counts = mask.state().counts;
  if (counts) return *counts;
  ASSIGN_OR_RETURN(const Tensor bits, BitsOf(context, mask));
  const int64_t blocks = CeilDiv(bits.size(), kernels::kBlockBits);
  ASSIGN_OR_RETURN(counts, context.Allocate({DType::kInt64}, {blocks + 1}));
  RETURN_IF_ERROR(context.Launch(kernels::CountBits{bits.buffer.data<uint64_t>(), bits.size(),
                                                    counts->buffer.data<int64_t>()}));
  return *counts;
}

absl::StatusOr<CountedMask> Count(Context& context, const Value& mask, int64_t guess,
                                  Decides decides) {
  CountedMask counted;
  ASSIGN_OR_RETURN(counted.bits, BitsOf(context, mask));
  ASSIGN_OR_RETURN(counted.counts, CountsOf(context, mask));
  const int64_t* total = counted.counts.buffer.data<int64_t>(counted.counts.size() - 1);
  ASSIGN_OR_RETURN(counted.trues,
                   context.Read(total, std::min(guess, counted.bits.size()), decides));
  return counted;
}

absl::Status WritePositions(Context& context, const CountedMask& mask, Layout layout,
                            int64_t* out) {
  if (mask.trues == 0) return absl::OkStatus();
  return context.Launch(
      kernels::Positions{mask.Over(Layout::Contiguous(mask.bits.size())), std::move(layout), out});
}

absl::StatusOr<Tensor> Positions(Context& context, const CountedMask& mask, Layout layout) {
  ASSIGN_OR_RETURN(Tensor out, context.Allocate({DType::kInt64}, {mask.trues}));
  RETURN_IF_ERROR(WritePositions(context, mask, std::move(layout), out.buffer.data<int64_t>()));
  return out;
}

absl::StatusOr<Value> Select(Formula x, Cover cover, CountedMask mask) {
  Shape shape = cover.Selected(mask.trues);
  RETURN_IF_ERROR(CheckResult(shape));
  if (ElementCount(shape) == 0) return Value(Tensor{x.type().dtype, std::move(shape)});
  return Value({std::move(x), Filter{std::move(cover), std::move(mask)}});
}

}  // namespace tensift::ops
