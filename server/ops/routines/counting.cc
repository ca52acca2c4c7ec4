// How many elements fall in each bin, or how much weight.

#include <algorithm>

#include "server/ops/accumulate.h"
#include "server/ops/order.h"
#include "server/ops/reduce.h"
#include "server/ops/routines/arguments.h"
#include "server/ops/routines/routines.h"

namespace tensift::ops {
namespace {

// Ones, unless the call has weights.
Term WeightsFor(Arguments& given, const Term& x) {
  if (!given.Has("weights")) return Term(given.context(), Scalar(int64_t{1})).Broadcast(x.shape());
  Term weights = given.Array("weights");
  if (weights.shape() == x.shape()) return weights;
  return Error(Reason::kShapeMismatch, "weights has shape ", FormatShape(weights.shape()),
               ", and must have shape ", FormatShape(x.shape()));
}

Term Bincount(Arguments& given) {
  const Term x = given.Array();
  if (x.rank() != 1) {
    return Error(Reason::kInvalidValue, "x has shape ", FormatShape(x.shape()),
                 ", and must have one axis");
  }
  if (x.kind() >= Kind::kFloat) {
    return Error(Reason::kWrongDtype, "x is ", x.dtype(), ", and must hold integers; cast it");
  }
  Term weights = WeightsFor(given, x);
  RETURN_IF_ERROR(CheckOrdered(weights));
  if (given.Has("weights")) weights = weights.As(DType::kFloat64);
  int64_t count = given.Integer("minlength", 0);
  if (count < 0)
    return Error(Reason::kInvalidValue, "minlength is ", count, ", and must not be negative");

  // Seen as unsigned, a negative number is larger than any other.
  const Term cells(given.context(), x.formula());
  if (x.size() > 0) {
    const Term numbers = cells.Number();
    const Term bits = numbers.Reinterpreted(UnsignedDType(Width(numbers.dtype())));
    ASSIGN_OR_RETURN(const Value top, Total(Function::kMaximum, bits, AxisSet::All(1))
                                          .Reinterpreted(numbers.dtype())
                                          .As(DType::kInt64)
                                          .value());
    ASSIGN_OR_RETURN(const Scalar largest, ReadScalar(given.context(), top, Decides::kAnyShape));
    if (std::get<int64_t>(largest) < 0) {
      return Error(Reason::kInvalidValue, "x has an element that is negative, or is 2^63 or more");
    }
    count = std::max(count, std::min(std::get<int64_t>(largest), kMaxElements) + 1);
  }
  RETURN_IF_ERROR(CheckResult({count}));
  return SumByCell(cells.As(DType::kInt64), weights, count);
}

absl::Status RefuseIfAny(const Term& mask, std::string_view why) {
  ASSIGN_OR_RETURN(const bool is_true_somewhere, mask.HasAny());
  return is_true_somewhere ? Error(Reason::kInvalidValue, why) : absl::OkStatus();
}

absl::StatusOr<std::pair<Term, Term>> RangeOf(Arguments& given, const Term& x) {
  Context& context = given.context();
  if (given.Has("range")) {
    const std::vector<Term>& ends = given.Items("range");
    if (ends.size() == 2 && ends[0].rank() == 0 && ends[1].rank() == 0)
      return std::pair(ends[0], ends[1]);
    return Error(Reason::kInvalidValue, "range must be two numbers");
  }
  if (x.size() == 0) return std::pair(Term(context, Scalar(0.0)), Term(context, Scalar(1.0)));
  const AxisSet all = AxisSet::All(x.rank());
  return std::pair(Total(Function::kMinimum, x, all).Reshaped({}),
                   Total(Function::kMaximum, x, all).Reshaped({}));
}

// As np.linspace makes them, rounding for rounding.
Term EvenEdges(Arguments& given, const Term& x, int64_t bins) {
  if (bins < 1) return Error(Reason::kInvalidValue, "bins is ", bins, ", and must be positive");
  RETURN_IF_ERROR(CheckResult({std::min(bins, kMaxElements) + 2}));
  ASSIGN_OR_RETURN((auto [low, high]), RangeOf(given, x));
  const Term both = Calculate(Function::kMaximum, low, high);
  RETURN_IF_ERROR(CheckOrdered(both));
  DType dtype = x.dtype();
  for (const Term& end : {low, high}) {
    dtype = end.scalar() ? Promote(dtype, *end.scalar()) : Promote(dtype, end.dtype());
  }
  low = low.As(InexactOf(both.dtype()));
  high = high.As(low.dtype());
  RETURN_IF_ERROR(RefuseIfAny(low > high, "the range must not end before it starts"));
  RETURN_IF_ERROR(
      RefuseIfAny(~(IsFinite(low) & IsFinite(high)),
                  "the range is not finite; give one, or leave out NaNs and infinities"));
  const Term margin = Where(low == high, 0.5, 0.0).As(low.dtype());
  low = low - margin;
  high = high + margin;
  const Term steps = RampAlong(given.context(), {bins + 1}, 0);
  const Term spaced = steps.As(low.dtype()) * ((high - low) / bins) + low;
  Term edges = Where(steps == bins, high, spaced).As(InexactOf(dtype)).Computed();
  RETURN_IF_ERROR(RefuseIfAny(edges.Last(0, bins) >= edges.Last(1, bins + 1),
                              "there are too many bins for the range, in this dtype"));
  return edges;
}

Term BinEdges(Arguments& given) {
  const Term x = given.Array();
  RETURN_IF_ERROR(CheckOrdered(x));
  Term edges = given.Operand("bins");
  if (edges.rank() == 0) {
    return EvenEdges(given, x.dtype() == DType::kBool ? x.Number() : x, given.Integer("bins", 10));
  }
  RETURN_IF_ERROR(CheckOrdered(edges));
  if (edges.rank() > 1 || edges.size() == 0) {
    return Error(Reason::kInvalidValue, "bins must be a number, or edges along one axis");
  }
  const int64_t bins = edges.size() - 1;
  RETURN_IF_ERROR(RefuseIfAny(~(edges.Last(0, bins) <= edges.Last(1, bins + 1)),
                              "the edges of the bins must not fall, nor be NaN"));
  return edges;
}

// Two more cells take what lies below and above the bins. The last bin has its upper edge.
Term Histogram(Arguments& given) {
  const Term x(given.context(), given.Array().formula());
  const Term weights = WeightsFor(given, x);
  RETURN_IF_ERROR(weights.status());
  Term edges = BinEdges(given);
  if (given.Part(2) == 1 || !edges.status().ok()) return edges;

  const int64_t bins = edges.size() - 1;
  const DType dtype = Promote(x.dtype(), edges.dtype());
  const Searcher searcher(edges, dtype);
  const Term is_top = x.As(dtype) == edges.Last(bins, bins + 1).Reshaped({}).As(dtype);
  const Term cells = Where(is_top, bins, searcher.CountBefore(x, /*counts_equals=*/true));
  Term totals = SumByCell(cells, weights.As(WidestOf(weights.dtype())), bins + 2)
                    .Last(1, bins + 1)
                    .As(weights.dtype());
  if (!given.Flag("density")) return totals;
  const Term widths = (edges.Last(1, bins + 1) - edges.Last(0, bins)).As(DType::kFloat64);
  return totals / widths / Total(Function::kAdd, totals, AxisSet::All(1));
}

}  // namespace

std::vector<Implementation> Counting() {
  return {
      {"bincount", Bincount},
      {"histogram", Histogram},
      {"histogram_bin_edges", BinEdges},
  };
}

}  // namespace tensift::ops
