#include "kernels/cpu/interpreter.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>
#include <variant>

#include "core/base/overloaded.h"
#include "kernels/cpu/bit_reader.h"
#include "kernels/cpu/blocks.h"
#include "kernels/cpu/cast.h"
#include "kernels/cpu/pieces.h"
#include "kernels/cpu/prefetch.h"
#include "kernels/cpu/scalar_loops.h"
#include "kernels/cpu/strided.h"
#include "kernels/cpu/width.h"

namespace tensift::kernels::cpu {
namespace {

// The most that is fetched between two stages. With 4 KiB, scaling a column takes a third longer.
constexpr int64_t kBurstBytes = 3 * kKiB / 2;

int64_t BytesOf(Type type, int64_t count) {
  return type.is_bit ? CeilDiv(count, kWordBits) * int64_t{sizeof(uint64_t)}
                     : count * Width(type.dtype);
}

void Fill(const Constant& constant, Type type, int64_t count, std::byte* out) {
  if (!type.is_bit) return simd::Fill(Width(type.dtype), constant.bytes.data(), count, out);
  std::memset(out, constant.bytes[0] == std::byte{0} ? 0 : 0xFF, BytesOf(type, count));
}

}  // namespace

Interpreter::Interpreter(const JoinedTape& joined, int64_t size, int64_t leap)
    : tape_(joined.tape), leap_(leap) {
  const Tape& tape = joined.tape;
  std::array<bool, kMaxInstructions> varies{};
  for (int place = 0; place < std::ssize(tape); ++place) {
    Stage stage = Prepare(place);
    if (joined.loops[place] != nullptr) stage.loop = joined.loops[place];
    varies[place] = !stage.layout.axes.empty() && !stage.layout.IsConstant();
    for (const int operand : tape[place].operands) varies[place] |= varies[operand];
    if (stage.data != nullptr && !tape[place].type.is_bit) NoteSweep(stage);
    if (varies[place]) {
      varying_.push_back(std::move(stage));
    } else {
      uniform_.push_back(std::move(stage));
    }
  }
  AssignTiles(size);
  for (const Stage& stage : uniform_) RunStage(stage, 0, std::min(size, tile_size_), stage.tile);
}

void Interpreter::Run(int64_t first, int64_t count, void* out) {
  const Type type = tape_.back().type;
  const int64_t tile_bytes = BytesOf(type, tile_size_);
  auto* next = static_cast<std::byte*>(out);
  ForEachTile(first, first + count, tile_size_, [&](int64_t start, int64_t size) {
    const void* result = RunTile(start, size, next);
    if (result != next) std::memcpy(next, result, BytesOf(type, size));
    next += tile_bytes;
  });
  if (const int64_t used = count % kWordBits; type.is_bit && used != 0) {
    static_cast<uint64_t*>(out)[count / kWordBits] &= (uint64_t{1} << used) - 1;
  }
}

const void* Interpreter::RunTile(int64_t first, int64_t count, std::byte* out) {
  int64_t fetched = first;
  for (const Stage& stage : varying_) {
    // Asking for a little between stages keeps memory busy while they compute.
    if (fetched < first + count) Prefetch(std::exchange(fetched, fetched + share_), share_);
    RunStage(stage, first, count, &stage == &varying_.back() ? out : stage.tile);
  }
  return results_[tape_.size() - 1];
}

Interpreter::Stage Interpreter::Prepare(int place) const {
  using enum Stage::Kind;
  const Instruction& instruction = tape_[place];
  const Type type = instruction.type;
  Stage stage{.place = place, .width = Width(type.dtype)};
  std::ranges::copy(instruction.operands, stage.operands.begin());
  const Type from = tape_[stage.operands[0]].type;

  const Overloaded prepare{
      [&](const Read& read) {
        stage.data = read.data;
        stage.layout = read.layout.Merged();
        if (stage.layout.axes.size() == 1) {
          stage.loop = simd::ColumnLoop(stage.width, stage.layout.axes[0].stride);
        }
        stage.kind = stage.layout.IsRun() ? kPoint : stage.loop ? kColumn : kGather;
        if (type.is_bit) stage.kind = kGatherBits;
      },
      [&](const Constant&) { stage.kind = kFill; },
      [&](const Ramp& ramp) {
        stage.kind = kRamp;
        stage.layout = ramp.layout.Merged();
      },
      [&](Reinterpret) { stage.kind = kSame; },
      [&](const Search&) { stage.kind = kSearch; },
      [&](Cast) {
        stage.loop = type.is_bit   ? simd::PackLoop(from.dtype)
                     : from.is_bit ? simd::UnpackLoop()
                                   : simd::CastLoop(from.dtype, type.dtype);
        if (stage.loop == nullptr) stage.kind = kIndirectCast;
      },
      [&](Function function) { stage.loop = LoopOf(function, type.dtype); },
      [&](Relation relation) { stage.loop = simd::CompareLoop(relation, from.dtype); },
      [&](Gate gate) { stage.loop = simd::CombineLoop(gate); },
      [&](Choose) { stage.loop = simd::ChooseLoop(stage.width); },
  };
  std::visit(prepare, instruction.action);
  return stage;
}

// The columns of one table are one sweep.
void Interpreter::NoteSweep(const Stage& read) {
  const Sweep sweep{At(read.data, read.layout.offset, read.width),
                    read.layout.axes[0].stride * read.width};
  if (read.layout.axes.size() > 1 || sweep.step <= 0 || sweep.step > kLine) return;
  const auto is_same = [&](const Sweep& other) {
    const intptr_t gap =
        reinterpret_cast<intptr_t>(other.start) - reinterpret_cast<intptr_t>(sweep.start);
    return other.step == sweep.step && std::abs(gap) < kSweepAhead;
  };
  if (std::ranges::none_of(sweeps_, is_same)) sweeps_.push_back(sweep);
}

// A varying stage takes over the tile of an equally wide one whose last use is past. Offsets are
// first counted in bytes for each position, since the tiles' length follows from their total.
void Interpreter::AssignTiles(int64_t size) {
  const std::array<int, kMaxInstructions> last_uses = LastUses(tape_);
  std::array<int64_t, kMaxInstructions> offsets{};
  int64_t total = 0;
  for (const Stage& stage : uniform_)
    offsets[stage.place] = std::exchange(total, total + stage.width);
  absl::InlinedVector<const Stage*, 8> holders;
  for (const Stage& stage : varying_) {
    if (stage.kind == Stage::Kind::kPoint || &stage == &varying_.back()) continue;
    auto* const spent = std::ranges::find_if(holders, [&](const Stage* holder) {
      return holder->width == stage.width && last_uses[holder->place] < stage.place;
    });
    if (spent == holders.end()) {
      offsets[stage.place] = std::exchange(total, total + stage.width);
      holders.push_back(&stage);
    } else {
      offsets[stage.place] = offsets[std::exchange(*spent, &stage)->place];
    }
  }

  int64_t swept = 0;
  for (const Sweep& sweep : sweeps_) swept += sweep.step;
  int64_t longest = kWorkingSet / (total + swept + Width(tape_.back().type.dtype));
  if (swept > 0) longest = std::min(longest, kBurstBytes * std::ssize(varying_) / swept);
  tile_size_ = kWordBits * std::clamp<int64_t>(longest / kWordBits, 1, CeilDiv(size, kWordBits));
  share_ = CeilDiv(tile_size_, std::max<int64_t>(std::ssize(varying_), 1));
  for (Stage& stage : uniform_) stage.tile = tiles_ + offsets[stage.place] * tile_size_;
  for (Stage& stage : varying_) stage.tile = tiles_ + offsets[stage.place] * tile_size_;
}

inline void Interpreter::RunStage(const Stage& stage, int64_t first, int64_t count,
                                  std::byte* out) {
  const auto [a, b, c] = stage.operands;
  const void*& result = results_[stage.place];
  result = out;
  switch (stage.kind) {
    case Stage::Kind::kLoop:
      return stage.loop(results_[a], results_[b], results_[c], count, out);
    case Stage::Kind::kIndirectCast:
      return CastIndirectly(tape_[a].type.dtype, results_[a], count, tape_[stage.place].type.dtype,
                            out);
    case Stage::Kind::kFill:
      return Fill(std::get<Constant>(tape_[stage.place].action), tape_[stage.place].type, count,
                  out);
    case Stage::Kind::kRamp:
      return ListOffsets(stage.layout, first, count, reinterpret_cast<int64_t*>(out));
    case Stage::Kind::kSame:  // The operand's tile may be taken over before this one's last use.
      std::memmove(out, results_[a], count * stage.width);
      return;
    case Stage::Kind::kSearch:
      return SearchAll(std::get<Search>(tape_[stage.place].action), tape_[a].type.dtype,
                       results_[a], count, reinterpret_cast<int64_t*>(out));
    case Stage::Kind::kPoint:
      result = At(stage.data, stage.layout.offset + first, stage.width);
      return;
    case Stage::Kind::kColumn:
      first = stage.layout.offset + first * stage.layout.axes[0].stride;
      return stage.loop(At(stage.data, first, stage.width), nullptr, nullptr, count, out);
    case Stage::Kind::kGather:
      result = ViewStrided(stage.width, stage.data, stage.layout, first, count, out);
      return;
    case Stage::Kind::kGatherBits:
      result = ViewBits(static_cast<const uint64_t*>(stage.data), stage.layout, first, count,
                        reinterpret_cast<uint64_t*>(out));
      return;
  }
}

// One sweep alone keeps too few misses in flight, so it is fetched as several streams. On Zen 3
// that saves a tenth of a comparison.
inline void Interpreter::Prefetch(int64_t first, int64_t count) const {
  constexpr int64_t kGroup = 4 * kLine;
  for (const auto& [start, step] : sweeps_) {
    const std::byte* at = start + first * step;
    const std::byte* const end = at + count * step;
    if (sweeps_.size() > 1 || leap_ != 0) {
      const int64_t ahead = leap_ != 0 ? leap_ * step : kSweepAhead;
      for (; at < end; at += kLine) PrefetchToL2(at + ahead);
      continue;
    }
    at += (0 - reinterpret_cast<uintptr_t>(at)) % kGroup;
    for (; at < end; at += kGroup) PrefetchNextBlock<kGroup>(at);
  }
}

}  // namespace tensift::kernels::cpu
