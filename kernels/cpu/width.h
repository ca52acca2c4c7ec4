// Moving elements that are known only by their width in bytes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace tensift::kernels::cpu {

inline std::byte* At(void* data, int64_t index, int64_t width) {
  return static_cast<std::byte*>(data) + index * width;
}

inline const std::byte* At(const void* data, int64_t index, int64_t width) {
  return static_cast<const std::byte*>(data) + index * width;
}

// The width of a dtype, for which a move is one load and one store.
template <int kWidth>
struct FixedWidth {
  static constexpr int64_t kFixed = kWidth;
  static constexpr int64_t bytes() { return kWidth; }
  static void Move(const std::byte* from, std::byte* to) { std::memcpy(to, from, kWidth); }
};

// A row of elements that moves as one. A short one takes two overlapping moves, since a call to
// memcpy would cost more than its bytes; the branches go the same way every time.
struct RowWidth {
  static constexpr int64_t kFixed = 0;
  int64_t bytes() const { return width; }

  void Move(const std::byte* from, std::byte* to) const {
    if (width > 64) {
      std::memcpy(to, from, width);
    } else if (width > 16) {
      width > 32 ? MoveEnds<32>(from, to) : MoveEnds<16>(from, to);
    } else if (width > 8) {
      MoveEnds<8>(from, to);
    } else {
      width > 4 ? MoveEnds<4>(from, to) : MoveEnds<2>(from, to);
    }
  }

  template <int kEnd>
  void MoveEnds(const std::byte* from, std::byte* to) const {
    std::memcpy(to, from, kEnd);
    std::memcpy(to + width - kEnd, from + width - kEnd, kEnd);
  }

  int64_t width;
};

// Calls `visit` with the type above that moves `width` bytes fastest.
template <class Visit>
decltype(auto) VisitWidth(int64_t width, Visit visit) {
  switch (width) {  // clang-format off
    case 1: return visit(FixedWidth<1>{});
    case 2: return visit(FixedWidth<2>{});
    case 4: return visit(FixedWidth<4>{});
    case 8: return visit(FixedWidth<8>{});
    case 16: return visit(FixedWidth<16>{});
    default: return visit(RowWidth{width});
  }  // clang-format on
}

}  // namespace tensift::kernels::cpu
