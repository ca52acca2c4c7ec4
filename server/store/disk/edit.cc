#include "server/store/disk/edit.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <utility>

#include "core/base/units.h"
#include "core/files/io.h"

namespace tensift::store {
namespace {

constexpr int64_t kMaxWidth = 16;

// A trip to a file or a GPU costs about as much as moving this many more bytes.
constexpr int64_t kTripBytes = 8 * kKiB;
constexpr int64_t kMaxWindowBytes = 2 * kMiB;
// Their list is outside the memory budget, and the heap keeps its room afterwards.
constexpr size_t kRunsAtOnce = 1 << 16;

struct Counts {
  int64_t width;
  int64_t outer_axes;
  int64_t mask_words;
  int64_t offsets;
  int64_t inner_axes;
  int64_t values;
};

template <class Items>
void AppendItems(const Items& items, std::string& out) {
  out.append(reinterpret_cast<const char*>(items.data()), items.size() * sizeof items[0]);
}

template <class Items>
absl::Status TakeItems(ByteSource source, int64_t count, int64_t most, Items& items) {
  if (count < 0 || count > most) return BadFile("an edit is damaged");
  items.resize(count);
  return count == 0 ? absl::OkStatus() : source(items.data(), count * sizeof items[0]);
}

// Whether the layout is small enough for its size and its reach to be computed.
bool IsTame(const Layout& layout, int64_t elements) {
  int64_t size = 1;
  for (const auto [length, stride] : layout.axes) {
    if (length < 1 || length > kMaxEditElements / size) return false;
    const int64_t longest = elements / std::max<int64_t>(length - 1, 1);
    if (stride < -longest || stride > longest) return false;
    size *= length;
  }
  return layout.offset >= -elements && layout.offset <= elements;
}

// The lowest and the highest element that it may write.
std::pair<int64_t, int64_t> ReachOf(const Edit& edit) {
  const auto [outer_low, outer_high] = edit.outer.Reach();
  const auto [low, high] = std::ranges::minmax(edit.offsets);
  const auto [inner_low, inner_high] = edit.inner.Reach();
  return {outer_low + low + inner_low, outer_high + high + inner_high};
}

bool IsSound(const Edit& edit, int64_t elements) {
  const auto is_near = [&](int64_t offset) { return offset >= -elements && offset <= elements; };
  if (!IsTame(edit.outer, elements) || !IsTame(edit.inner, elements) || edit.offsets.empty() ||
      !std::ranges::all_of(edit.offsets, is_near)) {
    return false;
  }
  const int64_t positions = edit.outer.size();
  if (positions * std::ssize(edit.offsets) * edit.inner.size() > kMaxEditElements) return false;
  if (!edit.mask.empty() && (std::ssize(edit.mask) != CeilDiv(positions, 64) ||
                             edit.mask.back() >> (positions - 1) % 64 > 1)) {
    return false;
  }
  const int64_t values = std::ssize(edit.values) / edit.width;
  const auto [low, high] = ReachOf(edit);
  return (values == 1 || values == edit.rows() * edit.inner.size()) && low >= 0 && high < elements;
}

void ForEachOffset(int64_t first, absl::Span<const Axis> axes, const auto& visit) {
  if (axes.size() == 1) {
    for (int64_t i = 0; i < axes[0].size; ++i) visit(first + i * axes[0].stride);
    return;
  }
  for (int64_t i = 0; i < axes[0].size; ++i) {
    ForEachOffset(first + i * axes[0].stride, axes.subspan(1), visit);
  }
}

// Calls `visit` with outer.OffsetOf(i) + offsets[j] for each row.
void ForEachRow(const Edit& edit, const auto& visit) {
  const auto each_offset = [&](int64_t first) {
    for (const int64_t offset : edit.offsets) visit(first + offset);
  };
  const Layout outer = edit.outer.Merged();
  if (edit.mask.empty()) return ForEachOffset(outer.offset, outer.axes, each_offset);
  for (int64_t word = 0; word < std::ssize(edit.mask); ++word) {
    for (uint64_t bits = edit.mask[word]; bits != 0; bits &= bits - 1) {
      const int64_t i = word * 64 + std::countr_zero(bits);
      each_offset(outer.axes.size() == 1 ? outer.offset + i * outer.axes[0].stride
                                         : outer.OffsetOf(i));
    }
  }
}

// Writes to neighbouring elements.
struct Run {
  int64_t first;
  int32_t count;
  int32_t value;  // Which of the edit's values goes first.
};

void ForEachRun(const Edit& edit, const auto& visit) {
  Layout starts = edit.inner.Merged();
  int32_t count = 1;
  if (Axis& last = starts.axes.back(); last.stride == 1) {
    count = static_cast<int32_t>(std::exchange(last.size, 1));
  }
  const int32_t step = std::ssize(edit.values) == edit.width ? 0 : count;
  int32_t value = 0;
  const auto run_from = [&](int64_t first) {
    visit(Run{first, count, std::exchange(value, value + step)});
  };
  if (starts.size() == 1)
    return ForEachRow(edit, [&](int64_t row) { run_from(row + starts.offset); });
  ForEachRow(edit, [&](int64_t row) { ForEachOffset(row + starts.offset, starts.axes, run_from); });
}

// Makes runs in a window on the tensor, which starts at element `low`.
template <int kWidth>
auto Brush(const Edit& edit, std::byte* window, int64_t low) {
  return [=, values = edit.values.data(), is_fill = edit.values.size() == kWidth](Run run) {
    std::byte* const to = window + (run.first - low) * kWidth;
    const char* const from = values + int64_t{run.value} * kWidth;
    if (!is_fill && run.count > 1) {
      std::memcpy(to, from, int64_t{run.count} * kWidth);
      return;
    }
    std::array<char, kWidth> one{};
    std::memcpy(one.data(), from, kWidth);
    for (int64_t i = 0; i < run.count; ++i) std::memcpy(to + i * kWidth, one.data(), kWidth);
  };
}

template <int kWidth>
absl::Status ApplyOfWidth(const Edit& edit, Canvas& canvas) {
  if (std::byte* const memory = canvas.memory()) {
    ForEachRun(edit, Brush<kWidth>(edit, memory, 0));
    return absl::OkStatus();
  }

  std::string window;
  const auto through_window = [&](int64_t low, int64_t end, const auto& paint) -> absl::Status {
    window.resize((end - low) * kWidth);
    RETURN_IF_ERROR(canvas.Read(low * kWidth, window.data(), std::ssize(window)));
    paint(Brush<kWidth>(edit, reinterpret_cast<std::byte*>(window.data()), low));
    return canvas.Write(low * kWidth, window);
  };
  if (const auto [low, high] = ReachOf(edit);
      (high - low) * kWidth < std::min(edit.rows() * kTripBytes, kMaxWindowBytes)) {
    return through_window(low, high + 1, [&](const auto& brush) { ForEachRun(edit, brush); });
  }

  std::vector<Run> runs;
  const auto paint_runs = [&]() -> absl::Status {
    // Runs that overlap start together, and a stable sort keeps those in their order.
    if (!std::ranges::is_sorted(runs, {}, &Run::first)) {
      std::ranges::stable_sort(runs, {}, &Run::first);
    }
    for (auto first = runs.begin(), next = first; first != runs.end(); first = next) {
      int64_t end = first->first;
      for (; next != runs.end() && (next->first - end) * kWidth < kTripBytes &&
             (next->first - first->first) * kWidth < kMaxWindowBytes;
           ++next) {
        end = next->first + next->count;
      }
      RETURN_IF_ERROR(through_window(
          first->first, end, [&](const auto& brush) { std::for_each(first, next, brush); }));
    }
    runs.clear();
    return absl::OkStatus();
  };
  // Offsets come in any order, and each batch of them would be a pass over the tensor.
  const size_t batch = std::max(kRunsAtOnce, edit.offsets.size());
  absl::Status status;
  ForEachRun(edit, [&](Run run) {
    if (!status.ok()) return;
    runs.push_back(run);
    if (runs.size() == batch) status = paint_runs();
  });
  return status.ok() ? paint_runs() : status;
}

}  // namespace

int64_t Edit::rows() const {
  const auto add = [](int64_t sum, uint64_t word) { return sum + std::popcount(word); };
  return std::ssize(offsets) *
         (mask.empty() ? outer.size() : std::accumulate(mask.begin(), mask.end(), int64_t{0}, add));
}

void Encode(const Edit& edit, std::string& out) {
  const Layout outer = edit.outer.Merged();
  const Layout inner = edit.inner.Merged();
  AppendItems(std::array{Counts{edit.width, std::ssize(outer.axes), std::ssize(edit.mask),
                                std::ssize(edit.offsets), std::ssize(inner.axes),
                                std::ssize(edit.values) / edit.width}},
              out);
  AppendItems(std::array{outer.offset + inner.offset}, out);
  AppendItems(outer.axes, out);
  AppendItems(edit.mask, out);
  AppendItems(edit.offsets, out);
  AppendItems(inner.axes, out);
  out += edit.values;
}

absl::StatusOr<Edit> DecodeEdit(ByteSource source, int64_t tensor_bytes) {
  Counts counts{};
  RETURN_IF_ERROR(source(&counts, sizeof counts));
  if (!std::has_single_bit(static_cast<uint64_t>(counts.width)) || counts.width < 0 ||
      counts.width > kMaxWidth || counts.values < 1 || counts.values > kMaxEditElements) {
    return BadFile("an edit is damaged");
  }
  Edit edit{.width = static_cast<int>(counts.width)};
  RETURN_IF_ERROR(source(&edit.outer.offset, sizeof edit.outer.offset));
  RETURN_IF_ERROR(TakeItems(source, counts.outer_axes, kMaxRank, edit.outer.axes));
  RETURN_IF_ERROR(TakeItems(source, counts.mask_words, kMaxEditElements / 64, edit.mask));
  RETURN_IF_ERROR(TakeItems(source, counts.offsets, kMaxEditElements, edit.offsets));
  RETURN_IF_ERROR(TakeItems(source, counts.inner_axes, kMaxRank, edit.inner.axes));
  RETURN_IF_ERROR(
      TakeItems(source, counts.values * counts.width, kMaxEditElements * kMaxWidth, edit.values));
  if (!IsSound(edit, tensor_bytes / edit.width)) return BadFile("an edit is damaged");
  return edit;
}

absl::Status Apply(const Edit& edit, Canvas& canvas) {
  constexpr std::array kByWidth = {ApplyOfWidth<1>, ApplyOfWidth<2>, ApplyOfWidth<4>,
                                   ApplyOfWidth<8>, ApplyOfWidth<kMaxWidth>};
  return kByWidth.at(std::countr_zero(static_cast<unsigned>(edit.width)))(edit, canvas);
}

int64_t WeightOf(const Edit& edit) {
  const int64_t rows = edit.rows();
  const auto [low, high] = ReachOf(edit);
  const int64_t touched = std::min(high - low + 1, rows * (edit.inner.size() + 64)) * edit.width;
  return 8 * std::ssize(edit.mask) + 8 * std::ssize(edit.offsets) + std::ssize(edit.values) +
         2 * rows + touched / 4;
}

}  // namespace tensift::store
