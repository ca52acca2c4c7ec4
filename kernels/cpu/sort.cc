// Sorting and selection, by Highway's vectorised quicksort.

#include <algorithm>
#include <span>
#include <vector>

#include "hwy/contrib/sort/vqsort.h"
#include "kernels/cpu/run.h"

namespace tensift::kernels::cpu {
namespace {

// A longer range is halved, so that threads can share it. On two Zen 3 cores each halving adds
// about a twentieth to the time of a sort.
constexpr int64_t kSortedAtOnce = int64_t{1} << 21;
// With more ranks to find than this, sorting is quicker.
constexpr size_t kMostRanks = 32;

// Places of one row that hold the right keys, but not yet in order.
template <class Key>
struct Unsorted {
  // Puts one key in its place, or all. It hands what is left to `later`.
  void Advance(auto later) const {
    Key* const first = row + begin;
    Key* const last = row + end;
    if (ranks.empty() && end - begin <= kSortedAtOnce) {
      return hwy::VQSort(first, end - begin, hwy::SortAscending());
    }
    const size_t middle = ranks.size() / 2;
    const int64_t rank = ranks.empty() ? (begin + end) / 2 : ranks[middle];
    if (rank == begin || rank == end - 1) {
      const auto ends = std::ranges::minmax(std::span(first, last), std::less());
      std::iter_swap(row + rank, std::find(first, last, rank == begin ? ends.min : ends.max));
    } else {
      hwy::VQSelect(first, end - begin, rank - begin, hwy::SortAscending());
    }
    if (ranks.empty()) {
      later(Unsorted{row, begin, rank});
      return later(Unsorted{row, rank + 1, end});
    }
    if (middle > 0) later(Unsorted{row, begin, rank, ranks.first(middle)});
    if (middle + 1 < ranks.size()) later(Unsorted{row, rank + 1, end, ranks.subspan(middle + 1)});
  }

  void Finish() const {
    Advance([](const Unsorted& rest) { rest.Finish(); });
  }

  Key* row;
  int64_t begin;
  int64_t end;
  std::span<const int64_t> ranks;  // As in Sort.
};

template <class Key>
void SortRows(const Sort& sort, Pieces& pieces) {
  std::span<const int64_t> ranks = sort.ranks;
  if (ranks.size() > kMostRanks) ranks = {};
  const auto whole = [&](int64_t row) {
    return Unsorted<Key>{static_cast<Key*>(sort.keys) + row * sort.length, 0, sort.length, ranks};
  };
  if (sort.length <= kSortedAtOnce) {
    const int64_t step = CeilDiv(PieceSize(sizeof(Key)), sort.length);
    return pieces.Split(sort.rows, step, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) whole(row).Finish();
    });
  }
  std::vector<Unsorted<Key>> round;
  round.reserve(sort.rows);
  for (int64_t row = 0; row < sort.rows; ++row) round.push_back(whole(row));
  while (!round.empty() && pieces.ok()) {
    std::vector<std::vector<Unsorted<Key>>> left(round.size());
    pieces.ForEach(std::ssize(round), [&](int64_t i) {
      round[i].Advance([&](const Unsorted<Key>& rest) { left[i].push_back(rest); });
    });
    round.clear();
    for (const auto& some : left) round.insert(round.end(), some.begin(), some.end());
  }
}

}  // namespace

void Run(const Sort& sort, Pieces& pieces) {
  if (sort.width == sizeof(uint32_t)) return SortRows<uint32_t>(sort, pieces);
  if (sort.width == sizeof(uint64_t)) return SortRows<uint64_t>(sort, pieces);
  SortRows<hwy::uint128_t>(sort, pieces);
}

}  // namespace tensift::kernels::cpu
