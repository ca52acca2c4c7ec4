#include "kernels/cuda/tape_lowering.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <optional>
#include <utility>

#include "core/tensor/shape.h"
#include "kernels/cuda/assembler.h"

namespace tensift::kernels::cuda {
namespace {

constexpr int kCellBits = 32;
// With fewer bits, the launch for the last few would cost more than packing them saves. Reasoned,
// and not yet measured.
constexpr int64_t kLeastPackedBits = 1 << 17;
// Packed bits end where the positions of a warp do, under either kernel.
constexpr int64_t kPackedMultiple = RunTape::kDepth * kLanes;

bool FitsRunTape(const Bytecode& code) {
  return code.is_brief && code.words.size() <= kArgumentWords &&
         code.slot_bytes <= RunTape::kMaxSlotBytes;
}

// The same work on the first `bits` positions, as if each 32 were a uint32. Nothing, unless the
// tape only combines runs of bits that start where such a uint32 does.
std::optional<Evaluate> Packed(const Evaluate& evaluate, int64_t bits) {
  const auto makes_bits = [](const Instruction& instruction) { return instruction.type.is_bit; };
  if (!std::ranges::all_of(evaluate.tape, makes_bits)) return std::nullopt;
  Evaluate packed{evaluate.tape, evaluate.out, Layout::Contiguous(bits / kCellBits)};
  for (Instruction& instruction : packed.tape) {
    instruction.type = {DType::kUInt32};
    if (auto* read = std::get_if<Read>(&instruction.action)) {
      const Layout layout = read->layout.Merged();
      if (!layout.IsRun() || layout.offset % kCellBits != 0) return std::nullopt;
      read->layout = {layout.offset / kCellBits, packed.out_layout.axes};
    } else if (auto* constant = std::get_if<Constant>(&instruction.action)) {
      constant->bytes.fill(constant->bytes[0] == std::byte{0} ? std::byte{0} : std::byte{0xFF});
    }
  }
  return packed;
}

RunLargeTape Stored(const Bytecode& code, int64_t size, KernelList& list) {
  auto* const words = list.Take<uint64_t>(std::ssize(code.words));
  for (size_t at = 0; at < code.words.size(); at += kArgumentWords) {
    const int64_t count = std::min(kArgumentWords, code.words.size() - at);
    StoreWords store{words, static_cast<int64_t>(at)};
    std::copy_n(&code.words[at], count, store.words);
    list.Add(count, store);
  }
  return {size, code.slot_bytes, words, code.loop_begin, code.loop_end};
}

// Adds the kernels for the positions of `evaluate` from `first` on.
void AddFrom(const Evaluate& evaluate, int64_t first, KernelList& list) {
  const Bytecode code = Assemble(evaluate);
  const int64_t size = evaluate.out_layout.size();
  const auto add_grid = [&]<class Run>(const Run& run) {
    // A result of bits needs a warp for the spare half of its last word too.
    const int64_t warps = CeilDiv(CeilDiv(size, kWordBits) * kWordBits, Run::kDepth * kLanes);
    list.Add(warps * kLanes, run, first / Run::kDepth);
  };
  if (!FitsRunTape(code)) return add_grid(Stored(code, size, list));
  RunTape run{size, code.slot_bytes};
  std::ranges::copy(code.words, run.code);
  add_grid(run);
}

// A chain's positions all exist, wherever the tape ends.
RunLargeTape Chained(const Tape& tape, const Combining& combining, KernelList& list) {
  return Stored(Assemble(tape, combining), std::numeric_limits<int64_t>::max() / 2, list);
}

// The count of a Reduce's true bits, as a sum of its own.
Reduce CountOf(const Reduce& reduce) {
  const int bit = reduce.tape.back().operands[0];
  Tape tape(reduce.tape.begin(), reduce.tape.begin() + bit + 1);
  return {Function::kAdd, DType::kInt64, {}, std::move(tape), reduce.extent, *reduce.trues};
}

}  // namespace

Instruction IntegerConstant(int64_t number) {
  Constant constant;
  std::memcpy(constant.bytes.data(), &number, sizeof number);
  return {constant, {DType::kInt64}};
}

SortedPairs AddStableSort(const int64_t* keys, int64_t count, int key_bits, KernelList& list) {
  auto* const numbers = list.Take<int64_t>(count);
  const SortedPairs sorted{list.Take<int64_t>(count), list.Take<int64_t>(count)};
  list.Add(count, Iota{numbers});
  list.Add(SortPairs{count, key_bits, keys, numbers, sorted.keys, sorted.origins});
  return sorted;
}

void AddKernels(const Evaluate& evaluate, KernelList& list) {
  const int64_t size = evaluate.out_layout.size();
  int64_t done = 0;
  if (size >= kLeastPackedBits) {
    const int64_t bits = size - size % kPackedMultiple;
    if (const std::optional<Evaluate> packed = Packed(evaluate, bits)) {
      AddFrom(*packed, 0, list);
      done = bits;
    }
  }
  if (done < size) AddFrom(evaluate, done, list);
}

// A thread takes one lane. The lanes lie one after another, so each halving is a plain tape.
void AddKernels(const Reduce& reduce, KernelList& list) {
  const Type type{reduce.dtype};
  const Extent blocks = reduce.extent.InBlocksOf(Reduce::kBlock);
  const int64_t lanes = reduce.lanes();
  const int64_t all = lanes * blocks.size();
  void* const partials = lanes == 1 ? reduce.out : list.Take<std::byte>(all * Width(type.dtype));
  AddKernels(Evaluate{{{reduce.identity, type}}, partials, Layout::Contiguous(all)}, list);

  RunLargeTape run =
      Chained(reduce.tape, {reduce.function, type.dtype, type.dtype, partials, all}, list);
  run.lane_chains = {reduce.extent.length, Divisor::Of(blocks.length), Divisor::Of(lanes),
                     Divisor::Of(blocks.inner), blocks.size()};
  list.Add(all, run);

  for (int64_t half = all / 2; half >= blocks.size(); half /= 2) {
    const Layout lower = Layout::Contiguous(half);
    Tape tape{{Read{partials, lower}, type},
              {Read{partials, {half, lower.axes}}, type},
              {reduce.function, type, {0, 1}}};
    AddKernels(Evaluate{std::move(tape), half == blocks.size() ? reduce.out : partials, lower},
               list);
  }
  if (reduce.trues) AddKernels(CountOf(reduce), list);
}

// A stable sort brings the positions of each cell together, in order.
void AddKernels(const Accumulate& accumulate, KernelList& list) {
  const auto& [function, cell_tape, values, size, block, dtype, tables, table_size] = accumulate;
  constexpr Type kInteger{DType::kInt64};
  const int64_t table_count = CeilDiv(size, block);
  const Layout run = Layout::Contiguous(size);
  auto* const cells = list.Take<int64_t>(size);
  AddKernels(Evaluate{cell_tape, cells, run}, list);
  if (table_count > 1) {
    Tape tape{{Read{cells, run}, kInteger},
              {Ramp{{.axes = {{table_count, table_size}, {block, 0}}}}, kInteger},
              {Function::kAdd, kInteger, {0, 1}}};
    AddKernels(Evaluate{std::move(tape), cells, run}, list);
  }
  const int64_t all = table_count * table_size;
  const SortedPairs sorted = AddStableSort(cells, size, BitsBelow(all), list);
  RunLargeTape chains =
      Chained(values, {function, values.back().type.dtype, dtype, tables, all}, list);
  chains.cell_chains = {sorted.keys, sorted.origins, size};
  list.Add(size, chains);
}

}  // namespace tensift::kernels::cuda
