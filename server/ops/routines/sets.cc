// The distinct elements, and membership.

#include "server/ops/dense.h"
#include "server/ops/mask.h"
#include "server/ops/order.h"
#include "server/ops/reduce.h"
#include "server/ops/routines/arguments.h"
#include "server/ops/routines/routines.h"

namespace tensift::ops {
namespace {

// Where each run of equal elements begins.
Term RunStarts(const Term& sorted, bool nans_are_equal) {
  RETURN_IF_ERROR(sorted.status());
  const int64_t size = sorted.size();
  if (size == 0) return sorted.As(kBit);
  const Term before = sorted.Last(0, size - 1);
  Term differs = before != sorted.Last(1, size);
  if (nans_are_equal) differs = differs & ~IsNan(before);  // Only NaNs follow one.
  return Joined({Term(sorted.context(), Scalar(true)).Reshaped({1}), differs}, 0, DType::kBool);
}

// result[order[i]] = values[i], where `order` names each place once.
Term Unsorted(const Term& values, const Term& order) {
  ASSIGN_OR_RETURN(const Tensor from, values.tensor());
  ASSIGN_OR_RETURN(const Tensor places, order.tensor());
  Context& context = values.context();
  ASSIGN_OR_RETURN(Tensor out, context.Allocate({from.dtype}, from.shape));
  const Picked picked{.offsets = places};
  RETURN_IF_ERROR(
      context.Launch(kernels::Scatter{Width(from.dtype), SourceOf(Formula(from)), picked.picks(),
                                      out.buffer.data(), from.size(), /*distinct=*/true}));
  return {context, std::move(out)};
}

Term Unique(Arguments& given) {
  std::vector<std::string_view> parts = {"values"};
  for (const std::string_view part : {"return_index", "return_inverse", "return_counts"}) {
    if (given.Flag(part)) parts.push_back(part);
  }
  const std::string_view wanted = parts[given.Part(std::ssize(parts))];
  const bool needs_order = wanted == "return_index" || wanted == "return_inverse";
  const Term x = given.Array();
  const Term flat = x.Flat();
  const Term order = needs_order ? SortingOrder(flat) : flat;
  const Term sorted = (needs_order ? TakeFromRows(flat, order) : Sorted(flat)).Computed();
  ASSIGN_OR_RETURN(const Value starts, RunStarts(sorted, given.Flag("equal_nan", true)).value());
  Context& context = given.context();
  if (wanted == "return_inverse") {
    return Unsorted(RunningSums(Term(context, starts).As(DType::kInt64), 0) - 1, order)
        .Reshaped(x.shape());
  }
  ASSIGN_OR_RETURN(const CountedMask mask, Count(context, starts));
  if (wanted != "return_counts") {
    ASSIGN_OR_RETURN(Formula all, (needs_order ? order : sorted).formula());
    return Term(context, Select(std::move(all), {.covered = {x.size()}, .mask = {x.size()}}, mask))
        .Computed();
  }
  const Term begins(context, Positions(context, mask, Layout::Contiguous(x.size())));
  const Term bounds =
      Joined({begins, Term(context, Scalar(x.size())).Reshaped({1})}, 0, DType::kInt64);
  return bounds.Last(1, mask.trues + 1) - begins;
}

Term IsIn(Arguments& given) {
  given.Word("kind", {"sort", "table"});
  const Term x = given.Array();
  const Term members = given.Array("test_elements").Flat();
  RETURN_IF_ERROR(CheckOrdered(x));
  RETURN_IF_ERROR(CheckOrdered(members));
  DType dtype = Promote(x.dtype(), members.dtype());
  Term can_match = ~IsNan(x);
  if (IsInteger(x.dtype()) && IsInteger(members.dtype()) && !IsInteger(dtype)) {
    // No dtype holds both. They can agree only on what is not negative as an int64.
    dtype = DType::kInt64;
    can_match = x.As(dtype) >= 0;
  }
  const Searcher searcher(Sorted(members.As(dtype)), dtype);
  const Term found = can_match & (searcher.CountBefore(x, false) != searcher.CountBefore(x, true));
  return (given.Flag("invert") ? ~found : found).Computed();
}

}  // namespace

std::vector<Implementation> Sets() {
  return {
      {"unique", Unique},
      {"isin", IsIn},
  };
}

}  // namespace tensift::ops
