#include "server/ops/reduce.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <utility>
#include <vector>

#include "server/ops/dense.h"
#include "server/ops/mask.h"

namespace tensift::ops {
namespace {

using kernels::Extent;

// A row with fewer positions costs more to set up than to combine.
constexpr int64_t kShortRow = 64;

bool IsExtreme(Function function) {
  return function != Function::kAdd && function != Function::kMultiply;
}

Scalar IdentityOf(Function function, DType dtype) {
  if (!IsExtreme(function)) return function == Function::kMultiply;
  const bool is_top = function == Function::kMinimum || function == Function::kFmin;
  const bool skips_nan = function == Function::kFmin || function == Function::kFmax;
  const double yielding = skips_nan ? NAN : is_top ? INFINITY : -INFINITY;
  if (KindOf(dtype) == Kind::kComplex) return std::complex(yielding, yielding);
  if (KindOf(dtype) == Kind::kFloat) return yielding;
  const uint64_t ones = ~uint64_t{0} >> (64 - 8 * Width(dtype));
  if (KindOf(dtype) == Kind::kUnsigned) return is_top ? ones : 0;
  const auto largest = static_cast<int64_t>(ones / 2);
  return is_top ? largest : -largest - 1;
}

// The terms with their axes in three groups, of which the middle one is combined.
struct Arranged {
  Formula terms;
  Extent extent;
};

// The kept axes stay in their own order. Those after the last combined axis are the inner ones, or
// all are, if that makes rows that are worth a vector loop.
Arranged Arrange(const Formula& terms, const AxisSet& axes) {
  const Shape& shape = terms.shape();
  int end = std::ssize(shape);
  while (end > 0 && !axes.has(end - 1)) --end;
  const int64_t length = axes.SizeIn(shape);
  Extent extent{1, length, ElementCount(ShapeSpan(shape).subspan(end))};
  if (length * extent.inner < kShortRow) {
    end = 0;
    extent.inner = terms.size() / length;
  }
  extent.outer = terms.size() / length / extent.inner;
  Slicing order = Slicing::All(shape);
  std::ranges::stable_sort(order.axes, {}, [&](const Slicing::Range& one) {
    return axes.has(one.source) ? 1 : one.source < end ? 0 : 2;
  });
  return {terms.Sliced(order), extent};
}

// The same result as a longer formula, if the terms are one lane and that fits. It stays fused with
// what follows, as in `((p - q) ** 2).sum(1) < r`.
std::optional<Formula> Unrolled(Function function, const Formula& identity, const Formula& terms,
                                const AxisSet& axes) {
  const Shape& shape = terms.shape();
  const int64_t length = axes.SizeIn(shape);
  if (length > kernels::Reduce::kTermsInALane) return std::nullopt;
  Slicing one = Slicing::All(axes.Collapsed(shape));
  one.starts.resize(shape.size());
  Formula total = identity.Broadcast(one.shape());
  for (int64_t term = 0; term < length; ++term) {
    for (int64_t axis = std::ssize(shape), rest = term; axis-- > 0;) {
      if (axes.has(axis)) one.starts[axis] = std::exchange(rest, rest / shape[axis]) % shape[axis];
    }
    Formula next = terms.Sliced(one);
    if (next.type() != total.type()) next = Formula::Apply(kernels::Cast{}, total.type(), {next});
    const bool replaces = term == 0 && IsExtreme(function);
    total = replaces ? next : Formula::Apply(function, total.type(), {total, next});
    if (!total.fits()) return std::nullopt;
  }
  return total;
}

struct Partials {
  Tensor totals;
  Tensor trues;
};

// Each pass leaves one partial result for each block, until there is one block.
absl::StatusOr<Partials> InPasses(Context& context, Function function, const Formula& identity,
                                  const Arranged& arranged, bool counts) {
  const Extent blocks = arranged.extent.InBlocksOf(kernels::Reduce::kBlock);
  Partials made;
  ASSIGN_OR_RETURN(made.totals, context.Allocate(identity.type(), {blocks.size()}));
  ASSIGN_OR_RETURN(made.trues, context.Allocate({DType::kInt64}, {counts ? blocks.size() : 0}));
  RETURN_IF_ERROR(context.Launch(kernels::Reduce{
      function, identity.type().dtype, std::get<kernels::Constant>(identity.tape()[0].action),
      arranged.terms.tape(), arranged.extent, made.totals.buffer.data(),
      counts ? std::optional(made.trues.buffer.data<int64_t>()) : std::nullopt}));
  if (blocks.length == 1) return made;

  ASSIGN_OR_RETURN(Partials next,
                   InPasses(context, function, identity, {Formula(made.totals), blocks}, false));
  if (!counts) return next;
  ASSIGN_OR_RETURN(const Formula zero, Formula::Of(false, {DType::kInt64}));
  ASSIGN_OR_RETURN(Partials trues,
                   InPasses(context, Function::kAdd, zero, {Formula(made.trues), blocks}, false));
  return Partials{std::move(next.totals), std::move(trues.totals)};
}

// `x` has the dtype that the primitive takes, and `dtype` is that of its totals.
absl::StatusOr<Reduced> TryReduce(Function function, const Term& x, DType dtype,
                                  const AxisSet& axes, const std::optional<Term>& where,
                                  bool counts) {
  RETURN_IF_ERROR(x.status());
  Context& context = x.context();
  const Shape shape = x.shape();
  const Shape collapsed = axes.Collapsed(shape);
  const Term start(context, IdentityOf(function, dtype));
  ASSIGN_OR_RETURN(const Formula identity, start.As(dtype).formula());
  const auto count_apart = [&] {
    if (counts && where) return CountTrues(where->Broadcast(shape), axes);
    return Term(context, Scalar(counts ? axes.SizeIn(shape) : 0)).Broadcast(collapsed);
  };
  if (x.size() == 0) return Reduced{{context, identity.Broadcast(collapsed)}, count_apart()};

  const Term whole(context, x.formula());
  ASSIGN_OR_RETURN(const Formula terms, (where ? Where(*where, whole, start) : whole).formula());
  if (std::optional<Formula> unrolled = Unrolled(function, identity, terms, axes)) {
    return Reduced{{context, *std::move(unrolled)}, count_apart()};
  }
  const Arranged arranged = Arrange(terms, axes);
  const bool counts_along = counts && where && arranged.extent.inner == 1;
  ASSIGN_OR_RETURN(Partials made, InPasses(context, function, identity, arranged, counts_along));
  made.totals.shape = made.trues.shape = collapsed;
  return Reduced{{context, std::move(made.totals)},
                 counts_along ? Term(context, std::move(made.trues)) : count_apart()};
}

// Scans the totals of the blocks, and theirs in turn. Returns each level's running sums.
absl::StatusOr<std::vector<Tensor>> CarriesOf(Context& context, kernels::Scan scan) {
  std::vector<Tensor> levels;
  const DType wide = scan.dtype == DType::kInt64 ? DType::kInt64 : DType::kFloat64;
  while (true) {
    const Extent blocks = scan.extent.InBlocksOf(kernels::Scan::kBlock);
    if (blocks.length == 1) break;
    ASSIGN_OR_RETURN(levels.emplace_back(), context.Allocate({wide}, {blocks.size()}));
    scan.totals = levels.back().buffer.data();
    RETURN_IF_ERROR(context.Launch(scan));
    scan = {wide, blocks, scan.totals, scan.totals};
  }
  if (!levels.empty()) RETURN_IF_ERROR(context.Launch(scan));
  return levels;
}

}  // namespace

DType WidestOf(DType dtype) {
  if (KindOf(dtype) >= Kind::kFloat) return Promote(dtype, DType::kFloat64);
  return KindOf(dtype) == Kind::kUnsigned ? DType::kUInt64 : DType::kInt64;
}

Reduced Reduce(Function function, const Term& x, const AxisSet& axes,
               const std::optional<Term>& where, bool counts) {
  Term terms = x.Number();
  const DType dtype = IsExtreme(function) ? terms.dtype() : WidestOf(x.dtype());
  if (function != Function::kAdd || terms.dtype() != DType::kFloat32) terms = terms.As(dtype);
  absl::StatusOr<Reduced> made = TryReduce(function, terms, dtype, axes, where, counts);
  if (!made.ok()) return {made.status(), made.status()};
  if (IsExtreme(function)) made->total = made->total.As(x.dtype());
  return *std::move(made);
}

Term CountTrues(const Term& x, const AxisSet& axes) {
  const Shape collapsed = axes.Collapsed(x.shape());
  if (ElementCount(collapsed) != 1) return Total(Function::kAdd, x.As(kBit), axes);
  ASSIGN_OR_RETURN(const Value mask, x.value());
  ASSIGN_OR_RETURN(const Tensor counts, CountsOf(x.context(), mask));
  const Formula last({counts.dtype}, counts.buffer, {.offset = counts.size() - 1});
  return {x.context(), last.Broadcast(collapsed)};
}

Term FirstTrue(const Term& mask, const AxisSet& axes) {
  ASSIGN_OR_RETURN(const Value value, mask.value());
  Context& context = mask.context();
  const Shape shape = mask.shape();
  if (ElementCount(axes.Collapsed(shape)) != 1) {
    Layout places = Layout::Broadcast({}, shape);
    for (int64_t axis = std::ssize(shape), stride = 1; axis-- > 0;) {
      if (axes.has(axis)) places.axes[axis].stride = std::exchange(stride, stride * shape[axis]);
    }
    return Total(Function::kMinimum, {context, Formula::RampOver(places)}, axes, mask).Computed();
  }
  // A word at a time. The place of its lowest true bit is the exponent of that bit as a float64.
  ASSIGN_OR_RETURN(const Tensor bits, BitsOf(context, value));
  const Shape count = {CeilDiv(mask.size(), kernels::kWordBits)};
  const Term words(context, Tensor{DType::kUInt64, count, bits.buffer});
  const Term lowest = (words & (0 - words)).As(DType::kFloat64).Reinterpreted(DType::kInt64);
  const Term places = RampAlong(context, count, 0) * kernels::kWordBits + ((lowest >> 52) - 1023);
  return Total(Function::kMinimum, places, AxisSet::All(1), words != 0)
      .Computed()
      .Reshaped(axes.Collapsed(shape));
}

Term RunningSums(const Term& x, int axis) {
  if (x.size() == 0) return x;
  // Narrow floats are rounded once, from float64. A complex number is two real ones.
  const DType given = x.dtype();
  const DType held = Width(given) >= 4 && x.kind() >= Kind::kFloat ? given : WidestOf(given);
  const bool is_complex = x.kind() == Kind::kComplex;
  ASSIGN_OR_RETURN(const Formula terms, x.As(held).formula());
  Context& context = x.context();
  ASSIGN_OR_RETURN(Tensor out, terms.is_dense() ? context.Allocate({held}, terms.shape())
                                                : Computed(context, terms));
  const ShapeSpan shape = terms.shape();
  kernels::Scan scan{is_complex        ? PartDType(held)
                     : IsInteger(held) ? DType::kInt64
                                       : held,
                     {ElementCount(shape.first(axis)), shape[axis],
                      ElementCount(shape.subspan(axis + 1)) * (is_complex ? 2 : 1)},
                     terms.is_dense() ? terms.buffer().data() : out.buffer.data()};
  ASSIGN_OR_RETURN(const std::vector<Tensor> carries, CarriesOf(context, scan));
  std::ranges::transform(carries, scan.carries.begin(),
                         [](const Tensor& level) { return level.buffer.data(); });
  scan.out = out.buffer.data();
  RETURN_IF_ERROR(context.Launch(scan));
  return Term(context, std::move(out)).As(given);
}

}  // namespace tensift::ops
