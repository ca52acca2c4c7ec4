#include "server/ops/order.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "server/ops/axes.h"
#include "server/ops/dense.h"
#include "server/ops/offsets.h"

namespace tensift::ops {
namespace {

// A *key* is an unsigned integer that sorts as its number does. These two take numbers of one dtype
// to keys and back, one to one.
class Keys {
 public:
  Keys(DType dtype, bool descending)
      : dtype_(dtype == DType::kBool ? DType::kUInt8 : dtype),
        bits_(UnsignedDType(Width(dtype))),
        sign_(uint64_t{1} << (8 * Width(dtype) - 1)),
        descending_(descending) {}

  Term Of(const Term& x) const {
    const Term bits = x.As(dtype_).Reinterpreted(bits_);
    const DType wide = Promote(bits_, DType::kUInt32);
    if (KindOf(dtype_) != Kind::kFloat) return (bits ^ Number(x, IntegerFlips())).As(wide);
    // Negative floats grow as their bits fall. The subtraction takes the negative NaNs, which are
    // then lowest, round to the top.
    const Term facing = descending_ ? bits ^ Number(x, sign_) : bits;
    return ((facing ^ FlipsFor(facing)) - Number(x, NanCount())).As(wide);
  }

  Term Undo(const Term& keys) const {
    Term bits = keys.As(bits_);
    if (KindOf(dtype_) != Kind::kFloat)
      return (bits ^ Number(keys, IntegerFlips())).Reinterpreted(dtype_);
    bits = bits + Number(keys, NanCount());
    bits = bits ^ FlipsFor(~bits);
    return (descending_ ? bits ^ Number(keys, sign_) : bits).Reinterpreted(dtype_);
  }

 private:
  static Term Number(const Term& beside, uint64_t number) {
    if (!beside.status().ok()) return beside;
    return {beside.context(), Scalar(number)};
  }

  uint64_t IntegerFlips() const {
    return (KindOf(dtype_) == Kind::kSigned ? sign_ : 0) ^ (descending_ ? 2 * sign_ - 1 : 0);
  }

  // Every bit where the sign is set, and otherwise the sign alone.
  Term FlipsFor(const Term& bits) const {
    const int width = Width(bits_);
    const Term spread = bits.Reinterpreted(SignedDType(width)) >> (8 * width - 1);
    return spread.Reinterpreted(bits_) | Number(bits, sign_);
  }

  // Of each sign.
  uint64_t NanCount() const {
    const FloatTraits& floats = RowOf(dtype_).floats;
    return floats.has_infinity ? (uint64_t{1} << floats.fraction_bits) - 1 : 1;
  }

  DType dtype_;
  DType bits_;
  uint64_t sign_;
  bool descending_;
};

// `keys` has `length` of them in each row.
absl::Status SortRows(Context& context, const Tensor& keys, int width, int64_t length,
                      std::vector<int64_t> ranks) {
  if (length < 2) return absl::OkStatus();
  std::ranges::sort(ranks);
  ranks.erase(std::ranges::unique(ranks).begin(), ranks.end());
  return context.Launch(kernels::Sort{width, keys.buffer.data(), keys.byte_size() / width / length,
                                      length, std::move(ranks)});
}

// The rows' keys in a new tensor, sorted.
Term SortedKeys(const Term& keys, std::vector<int64_t> ranks) {
  ASSIGN_OR_RETURN(const Formula formula, keys.formula());
  Context& context = keys.context();
  ASSIGN_OR_RETURN(Tensor own, Computed(context, formula));
  RETURN_IF_ERROR(SortRows(context, own, Width(own.dtype), own.shape.back(), std::move(ranks)));
  return {context, std::move(own)};
}

}  // namespace

absl::Status CheckOrdered(const Term& x) {
  RETURN_IF_ERROR(x.status());
  if (x.kind() != Kind::kComplex) return absl::OkStatus();
  return Error(Reason::kWrongDtype, "it takes real numbers, not ", x.dtype());
}

Term Sorted(const Term& x, Ordering ordering) {
  RETURN_IF_ERROR(CheckOrdered(x));
  const Keys keys(x.dtype(), ordering.descending);
  const Term whole(x.context(), x.formula());
  return keys.Undo(SortedKeys(keys.Of(whole), std::move(ordering.ranks))).As(x.dtype());
}

// Each key carries its position in its low half, which breaks the ties.
Term SortingOrder(const Term& x, Ordering ordering) {
  RETURN_IF_ERROR(CheckOrdered(x));
  Context& context = x.context();
  Term numbers(context, x.Number().formula());
  // Adding zero makes both zeros one.
  if (x.kind() == Kind::kFloat) numbers = Where(IsNan(numbers), double{NAN}, numbers + 0);
  const Term keys = Keys(numbers.dtype(), ordering.descending).Of(numbers).As(DType::kUInt64);
  const Shape shape = x.shape();
  const Term places = RampAlong(context, shape, x.rank() - 1);
  if (Width(numbers.dtype()) <= 4 && shape.back() <= int64_t{1} << 32) {
    const Term both = (keys << 32) | places.Reinterpreted(DType::kUInt64);
    return (SortedKeys(both, std::move(ordering.ranks)) & int64_t{0xFFFFFFFF})
        .Reinterpreted(DType::kInt64);
  }
  ASSIGN_OR_RETURN(const Tensor pairs, context.Allocate({DType::kInt64}, {x.size(), 2}));
  Layout halves = LayoutOf(shape);
  for (Axis& axis : halves.axes) axis.stride *= 2;
  for (const auto& [offset, half] : {std::pair(1, &keys), {0, &places}}) {
    halves.offset = offset;
    ASSIGN_OR_RETURN(const Formula formula, half->formula());
    RETURN_IF_ERROR(WriteInto(context, formula, pairs, halves));
  }
  RETURN_IF_ERROR(SortRows(context, pairs, 16, shape.back(), std::move(ordering.ranks)));
  return {context, Formula({DType::kInt64}, pairs.buffer, halves)};
}

Searcher::Searcher(const Term& sorted, DType dtype)
    : dtype_(dtype), sorted_(sorted.As(dtype).Number().tensor()) {}

Term Searcher::CountBefore(const Term& x, bool counts_equals) const {
  RETURN_IF_ERROR(sorted_.status());
  const kernels::Search search{sorted_->buffer.data(), sorted_->size(), counts_equals};
  return x.As(dtype_).Number().Then([&](Context& context, const Value& numbers) {
    return Apply(context, search, {DType::kInt64}, {numbers});
  });
}

// Only what is taken is computed, if x reads one tensor, as sorted keys do.
Term TakeFromRows(const Term& x, const Term& indices) {
  RETURN_IF_ERROR(indices.status());
  ASSIGN_OR_RETURN(Formula rows, x.formula());
  Context& context = x.context();
  ASSIGN_OR_RETURN(rows, WithOneRead(context, rows));
  const Formula view = rows.Reads()[0];
  Layout starts = view.layout();
  const int64_t stride = std::exchange(starts.axes.back(), {indices.shape().back(), 0}).stride;
  const Term places = indices.Broadcast(ShapeOf(starts)) * stride;
  ASSIGN_OR_RETURN(Tensor offsets, (places + Term(context, Formula::RampOver(starts))).tensor());
  ASSIGN_OR_RETURN(Tensor taken, Gather(context, view, {.offsets = std::move(offsets)}));
  return {context, rows.WithReads(ShapeOf(starts), {Formula(std::move(taken))})};
}

}  // namespace tensift::ops
