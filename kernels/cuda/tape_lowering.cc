#include "kernels/cuda/tape_lowering.h"

#include <algorithm>
#include <optional>
#include <span>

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
  return code.words.size() <= kArgumentWords && code.slot_bytes <= RunTape::kMaxSlotBytes;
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

// Adds the kernels for the positions of `evaluate` from `first` on.
void AddKernels(const Evaluate& evaluate, int64_t first, void* scratch,
                std::vector<Kernel>& kernels) {
  const Bytecode code = Assemble(evaluate);
  const int64_t size = evaluate.out_layout.size();
  const auto add_grid = [&]<class Run>(const Run& run) {
    // A result of bits needs a warp for the spare half of its last word too.
    const int64_t warps = CeilDiv(CeilDiv(size, kWordBits) * kWordBits, Run::kDepth * kLanes);
    kernels.emplace_back(Grid{first / Run::kDepth, warps * kLanes, run});
  };
  if (FitsRunTape(code)) {
    RunTape run{size, code.slot_bytes};
    std::ranges::copy(code.words, run.code);
    return add_grid(run);
  }
  auto* const words = static_cast<uint64_t*>(scratch);
  for (size_t at = 0; at < code.words.size(); at += kArgumentWords) {
    const int64_t count = std::min(kArgumentWords, code.words.size() - at);
    StoreWords store{words + at};
    std::copy_n(&code.words[at], count, store.words);
    kernels.emplace_back(Grid{0, count, store});
  }
  add_grid(RunLargeTape{size, code.slot_bytes, words});
}

}  // namespace

// Packing changes neither the length of the bytecode nor its slots.
int64_t TapeScratchBytes(const Evaluate& evaluate) {
  const Bytecode code = Assemble(evaluate);
  return FitsRunTape(code) ? 0 : std::span(code.words).size_bytes();
}

std::vector<Kernel> LowerTape(const Evaluate& evaluate, void* scratch) {
  std::vector<Kernel> kernels;
  const int64_t size = evaluate.out_layout.size();
  int64_t done = 0;
  if (size >= kLeastPackedBits) {
    const int64_t bits = size - size % kPackedMultiple;
    if (const std::optional<Evaluate> packed = Packed(evaluate, bits)) {
      AddKernels(*packed, 0, scratch, kernels);
      done = bits;
    }
  }
  if (done < size) AddKernels(evaluate, done, scratch, kernels);
  return kernels;
}

}  // namespace tensift::kernels::cuda
