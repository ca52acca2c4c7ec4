// Sort.

#include <algorithm>
#include <cstring>
#include <span>

#include "tests/kernels/kernel_test.h"

namespace tensift::kernels {
namespace {

class SortTest : public KernelTest {
 protected:
  // The keys have `spread` values at most, so a small one makes ties.
  template <class Key>
  void Check(int64_t rows, int64_t length, uint64_t spread, std::vector<int64_t> ranks = {}) {
    std::vector<Key> keys(rows * length);
    for (int64_t i = 0; i < std::ssize(keys); ++i) {
      keys[i] = random_.Next() % spread * 0x9E3779B97F4A7C15;
      if constexpr (sizeof(Key) == 16) keys[i] = keys[i] << 64 | i % length;
    }
    Key* const on_device = Put(keys);
    const Bytes bytes = Launch(Sort{sizeof(Key), on_device, rows, length, ranks}, on_device,
                               keys.size() * sizeof(Key));
    std::vector<Key> actual(keys.size());
    std::memcpy(actual.data(), bytes.data(), bytes.size());

    // Between the ranks, any order will do.
    const bool is_partial = !ranks.empty();
    ranks.push_back(length);
    for (int64_t first = 0; first < std::ssize(keys); first += length) {
      std::ranges::sort(std::span(keys).subspan(first, length));
      for (int64_t begin = 0; const int64_t rank : ranks) {
        if (is_partial) std::ranges::sort(std::span(actual).subspan(first + begin, rank - begin));
        begin = rank + 1;
      }
    }
    EXPECT_TRUE(actual == keys) << rows << " rows of " << length << " keys of " << sizeof(Key);
  }

  void CheckEachWidth(int64_t rows, int64_t length, const std::vector<int64_t>& ranks = {}) {
    for (const uint64_t spread : {uint64_t{5}, ~uint64_t{0}}) {
      Check<uint32_t>(rows, length, spread, ranks);
      Check<uint64_t>(rows, length, spread, ranks);
      Check<__uint128_t>(rows, length, spread, ranks);
    }
  }
};

TEST_F(SortTest, SortsEachRow) {
  CheckEachWidth(1, 2);
  CheckEachWidth(1, 1000);
  CheckEachWidth(7, 33);
  CheckEachWidth(300, 3);
}

TEST_F(SortTest, PutsEachRankInItsPlace) {
  CheckEachWidth(1, 2, {1});
  CheckEachWidth(1, 700, {0, 349, 350, 699});
  CheckEachWidth(3, 200, {17});
}

}  // namespace
}  // namespace tensift::kernels
