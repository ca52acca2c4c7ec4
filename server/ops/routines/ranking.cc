// Sorting, partitions, the largest elements, and searching.

#include <cmath>

#include "server/ops/mask.h"
#include "server/ops/order.h"
#include "server/ops/routines/arguments.h"
#include "server/ops/routines/routines.h"

namespace tensift::ops {
namespace {

// A sample is worth taking only of at most one element in this many.
constexpr int64_t kLeastSampleStep = 8;

template <bool kGivesPlaces>
Term InOrder(const Arguments::Along& along, bool descending) {
  const int last = along.x.rank() - 1;
  const Term rows = along.x.Moved(along.axis, last);
  return (kGivesPlaces ? SortingOrder : Sorted)(rows, {descending}).Moved(last, along.axis);
}

// The routines that give places take a 0-d tensor as one element.
template <bool kGivesPlaces>
absl::StatusOr<Arguments::Along> RowsToSort(Arguments& given) {
  const Term x = given.Array();
  return given.AlongAxis(kGivesPlaces && x.rank() == 0 ? x.Flat() : x, -1);
}

template <bool kGivesPlaces>
Term SortAlong(Arguments& given) {
  given.Word("kind", {"quicksort", "stable", "mergesort", "heapsort"});
  if (given.Has("kind") && (given.Has("stable") || given.Has("descending"))) {
    return Error(Reason::kInvalidValue, "kind cannot be given with stable or descending");
  }
  ASSIGN_OR_RETURN(const auto along, RowsToSort<kGivesPlaces>(given));
  return InOrder<kGivesPlaces>(along, given.Flag("descending"));
}

// It sorts whole. A selection leaves each side in an order that differs from run to run, and two
// requests that use one lazy partition must agree.
template <bool kGivesPlaces>
Term PartitionAlong(Arguments& given) {
  given.Word("kind", {"introselect"});
  ASSIGN_OR_RETURN(const auto along, RowsToSort<kGivesPlaces>(given));
  const int64_t length = along.x.shape()[along.axis];
  for (const int64_t kth : given.Integers("kth")) {
    if (along.x.size() > 0 && (kth < -length || kth >= length)) {
      return Error(Reason::kInvalidValue, "kth is ", kth, ", but the axis has size ", length);
    }
  }
  return InOrder<kGivesPlaces>(along, /*descending=*/false);
}

// Some elements of each row, in the row's order, among which are its top k.
struct Candidates {
  Term values;
  Term places;
};

Candidates BySelecting(const Term& rows, int64_t k, bool largest) {
  const Term places = Sorted(SortingOrder(rows, {largest, {k - 1}}).Last(0, k)).Computed();
  return {TakeFromRows(rows, places), places};
}

// Those of a row's elements from `begin` up to `end` for which `passes` gives true.
absl::StatusOr<Candidates> Passing(const Term& row, int64_t begin, int64_t end, auto passes) {
  const Term part = row.Last(begin, end);
  ASSIGN_OR_RETURN(Formula all, part.formula());
  ASSIGN_OR_RETURN(const Value bits, passes(part).value());
  Context& context = row.context();
  ASSIGN_OR_RETURN(const CountedMask mask, Count(context, bits, kMaxElements, Decides::kCourse));
  return Candidates{
      {context, Select(std::move(all), {.covered = part.shape(), .mask = part.shape()}, mask)},
      {context, Positions(context, mask, {begin, {{end - begin, 1}}})}};
}

// The k-th of a sample ranks no higher than the k-th of all, so one pass finds the few that rank as
// high as it. An element that ties with it does so only if it stands no later.
absl::StatusOr<Candidates> BySampling(const Term& row, int64_t k, bool largest, int64_t step) {
  const Term order = SortingOrder(row.Last(0, row.size(), step), {largest, {k - 1}});
  ASSIGN_OR_RETURN(const Value kth, order.Last(k - 1, k).Reshaped({}).value());
  ASSIGN_OR_RETURN(const Scalar place, ReadScalar(row.context(), kth, Decides::kCourse));
  const int64_t after = std::get<int64_t>(place) * step + 1;
  const Term bound = row.Last(after - 1, after).Reshaped({}).Computed();
  ASSIGN_OR_RETURN(const Candidates early, Passing(row, 0, after, [&](const Term& x) {
                     return (largest ? x >= bound : x <= bound) | IsNan(bound);
                   }));
  ASSIGN_OR_RETURN(const Candidates late, Passing(row, after, row.size(), [&](const Term& x) {
                     return ~((largest ? x <= bound : x >= bound) | IsNan(x));
                   }));
  return Candidates{Joined({early.values, late.values}, 0, row.dtype()),
                    Joined({early.places, late.places}, 0, DType::kInt64)};
}

Term TopK(Arguments& given) {
  ASSIGN_OR_RETURN(const auto along, given.AlongAxis(given.Array(), -1));
  const int last = along.x.rank() - 1;
  const Term rows = along.x.Moved(along.axis, last);
  RETURN_IF_ERROR(CheckOrdered(rows));
  Shape shape = rows.shape();
  const int64_t k = given.Integer("k", 0);
  const int64_t length = std::exchange(shape.back(), k);
  if (k < 0 || k > length) {
    return Error(Reason::kInvalidValue, "k is ", k, ", but the axis has size ", length);
  }
  const bool largest = given.Flag("largest", true);
  const bool gives_places = given.Part(2) == 1;
  if (ElementCount(shape) == 0) {
    return Term(given.context(), Tensor{gives_places ? DType::kInt64 : rows.dtype(), shape})
        .Moved(last, along.axis);
  }
  const auto step = static_cast<int64_t>(std::sqrt(length / k));
  ASSIGN_OR_RETURN(const Candidates few, rows.size() == length && step >= kLeastSampleStep
                                             ? BySampling(rows.Flat(), k, largest, step)
                                             : BySelecting(rows, k, largest));
  const Term order = SortingOrder(few.values, {largest}).Last(0, k);
  return TakeFromRows(gives_places ? few.places : few.values, order)
      .Reshaped(shape)
      .Moved(last, along.axis);
}

Term SearchSorted(Arguments& given) {
  Term sorted = given.Array();
  const Term x = given.Array("v");
  if (sorted.rank() != 1) {
    return Error(Reason::kInvalidValue, "a has shape ", FormatShape(sorted.shape()),
                 ", and must have one axis");
  }
  RETURN_IF_ERROR(CheckOrdered(sorted));
  RETURN_IF_ERROR(CheckOrdered(x));
  if (given.Has("sorter")) {
    const Term order = given.Array("sorter");
    if (!IsInteger(order.dtype())) return Error(Reason::kWrongDtype, "sorter must hold integers");
    ASSIGN_OR_RETURN(const bool strays, ((order < 0) | (order >= sorted.size())).HasAny());
    if (strays || order.shape() != sorted.shape()) {
      return Error(Reason::kInvalidValue, "sorter must have a position in a for each element of a");
    }
    sorted = TakeFromRows(sorted, order.As(DType::kInt64));
  }
  const bool counts_equals = given.Word("side", {"left", "right"}) == "right";
  return Searcher(sorted, Promote(sorted.dtype(), x.dtype()))
      .CountBefore(x, counts_equals)
      .Computed();
}

}  // namespace

std::vector<Implementation> Ranking() {
  return {
      {"sort", SortAlong<false>},
      {"argsort", SortAlong<true>},
      {"partition", PartitionAlong<false>},
      {"argpartition", PartitionAlong<true>},
      {"topk", TopK},
      {"searchsorted", SearchSorted},
  };
}

}  // namespace tensift::ops
