// Medians and quantiles. The interpolation is NumPy's, rounding for rounding.

#include <algorithm>
#include <cmath>

#include "server/ops/order.h"
#include "server/ops/reduce.h"
#include "server/ops/routines/arguments.h"
#include "server/ops/routines/routines.h"

namespace tensift::ops {
namespace {

// A *sample* is the elements along the reduced axes, in order as far as some quantiles need.
class Samples {
 public:
  static absl::StatusOr<Samples> Of(Arguments& given, bool skips_nans,
                                    const std::vector<double>& quantiles) {
    const Term x = given.Array();
    RETURN_IF_ERROR(CheckOrdered(x));
    ASSIGN_OR_RETURN(const AxisSet axes, given.Axes(x.shape()));
    const Shape kept = axes.Without(x.shape());
    const int64_t length = axes.SizeIn(x.shape());
    const Term rows = x.Sliced(axes.ToEnd(x.shape())).Reshaped({ElementCount(kept), length});
    Samples samples(rows, length, given.Flag("keepdims") ? axes.Collapsed(x.shape()) : kept);
    Ordering ordering;
    if (skips_nans && x.kind() == Kind::kFloat) {
      const Term numbers = CountTrues(~IsNan(rows), AxisSet::Range(1, 2));
      samples.last_ = Calculate(Function::kMaximum, numbers - 1, 0);
    } else {
      for (const double quantile : quantiles) {
        const auto below = static_cast<int64_t>(static_cast<double>(length - 1) * quantile);
        ordering.ranks.insert(ordering.ranks.end(), {below, std::min(below + 1, length - 1)});
      }
      samples.has_nans_ = x.kind() == Kind::kFloat;
      if (samples.has_nans_) ordering.ranks.push_back(length - 1);
    }
    samples.sorted_ = Sorted(rows, std::move(ordering));
    RETURN_IF_ERROR(samples.sorted_.status());
    return samples;
  }

  DType dtype() const { return sorted_.dtype(); }
  bool are_empty() const { return length_ == 0; }
  const Shape& shape() const { return shape_; }

  // The place of each sample's last element.
  const Term& last() const { return last_; }

  // `places` are whole numbers, with a column for each quantile.
  Term At(const Term& places) const {
    return TakeFromRows(sorted_, Calculate(Function::kMinimum, places.As(DType::kInt64), last_));
  }

  // The results in the shape that NumPy gives them. A sample that has a NaN has no quantile.
  Term Finish(Term results, const Shape& of_quantiles) const {
    if (has_nans_) results = Where(IsNan(sorted_.Last(length_ - 1, length_)), double{NAN}, results);
    const Shape whole = Concat(of_quantiles, shape_);
    RETURN_IF_ERROR(CheckResult(whole));
    return results.Moved(1, 0).Reshaped(whole);
  }

 private:
  Samples(const Term& rows, int64_t length, Shape shape)
      : sorted_(rows),
        last_(rows.status().ok() ? Term(rows.context(), Scalar(length - 1)).Reshaped({1, 1})
                                 : rows),
        length_(length),
        shape_(std::move(shape)) {}

  Term sorted_;  // A row for each sample.
  Term last_;
  int64_t length_;
  Shape shape_;
  bool has_nans_ = false;  // Whether NaNs may be among the elements that count.
};

Term NanOf(Context& context, DType dtype, const Shape& shape) {
  return Term(context, Scalar(double{NAN})).As(dtype).Broadcast(shape);
}

template <bool kSkipsNans>
Term Median(Arguments& given) {
  ASSIGN_OR_RETURN(const Samples samples, Samples::Of(given, kSkipsNans, {0.5}));
  const DType dtype = InexactOf(samples.dtype());
  if (samples.are_empty()) return NanOf(given.context(), dtype, samples.shape());
  const Term lower = samples.At(samples.last() >> 1).As(dtype).Number();
  const Term upper = samples.At((samples.last() + 1) >> 1).As(dtype).Number();
  return samples.Finish(Where(samples.last() & 1, (lower + upper) / 2, lower).As(dtype), {});
}

// `share` is the float64 part of the way from a to b. With a weak quantile it takes their dtype.
Term Interpolated(const Term& a, const Term& b, const Term& share, bool is_weak) {
  const DType dtype = is_weak ? InexactOf(a.dtype()) : DType::kFloat64;
  const Term gap = IsInteger(a.dtype()) ? b.As(DType::kUInt64) - a.As(DType::kUInt64) : b - a;
  return Where(share >= 0.5, b - gap * (1 - share).As(dtype), a + gap * share.As(dtype));
}

template <bool kSkipsNans, int kWhole>
Term Quantile(Arguments& given) {
  const std::string_view method =
      given.Word("method", {"linear", "lower", "higher", "nearest", "midpoint"});
  std::vector<double> quantiles;
  bool are_integers = kWhole == 1;
  for (const Scalar& number : given.Numbers("q")) {
    are_integers &= !std::holds_alternative<double>(number);
    const double quantile = quantiles.emplace_back(RealPartOf(number) / kWhole);
    if (quantile >= 0 && quantile <= 1) continue;
    return Error(Reason::kInvalidValue, "q must lie from 0 to ", kWhole, ", and ",
                 FormatScalar(number), " does not");
  }
  RETURN_IF_ERROR(given.status());
  const bool is_weak = !given.IsSequence("q") && given.Operand("q").scalar() != nullptr;
  const Shape of_quantiles = given.IsSequence("q") ? Shape{std::ssize(quantiles)} : Shape();
  ASSIGN_OR_RETURN(const Samples samples, Samples::Of(given, kSkipsNans, quantiles));
  Context& context = given.context();
  if (samples.are_empty()) {
    if (!kSkipsNans) return Error(Reason::kInvalidIndex, "an axis of size zero has no quantile");
    return NanOf(context, InexactOf(samples.dtype()), Concat(of_quantiles, samples.shape()));
  }

  const Term places =
      samples.last() *
      Term(context, context.Constant(DType::kFloat64, quantiles.data(), {std::ssize(quantiles)}));
  const auto rounded = [&](Function way) { return samples.At(Calculate(way, places)); };
  const auto results = [&] {
    if (method == "lower" || (method == "linear" && are_integers && !quantiles.empty()))
      return rounded(Function::kFloor);
    if (method == "higher") return rounded(Function::kCeil);
    if (method == "nearest") return rounded(Function::kRint);
    const Term below = Calculate(Function::kFloor, places);
    const Term share = method == "linear" ? places - below : Where(places == below, 0.0, 0.5);
    return Interpolated(samples.At(below), samples.At(below + 1), share, is_weak);
  };
  return samples.Finish(results(), of_quantiles);
}

}  // namespace

std::vector<Implementation> Quantiles() {
  return {
      {"median", Median<false>},
      {"nanmedian", Median<true>},
      {"quantile", Quantile<false, 1>},
      {"nanquantile", Quantile<true, 1>},
      {"percentile", Quantile<false, 100>},
      {"nanpercentile", Quantile<true, 100>},
  };
}

}  // namespace tensift::ops
