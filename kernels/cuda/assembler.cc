#include "kernels/cuda/assembler.h"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <utility>

#include "core/base/overloaded.h"
#include "core/tensor/element.h"
#include "kernels/cuda/bytecode.h"

namespace tensift::kernels::cuda {
namespace {

constexpr int kMaxCellBytes = sizeof(Complex<double>);
// An instruction takes at most one new slot, and so do each of two widths within casts, and a mask
// or the four values of combining.
constexpr int kMaxSlots = kMaxInstructions + 6;
static_assert(kMaxSlots * kMaxCellBytes / kCellUnit <= std::numeric_limits<Slot>::max());
static_assert(sizeof(Command) + sizeof(Stretch) + kMaxRank * sizeof(Walk::Step) <=
              std::numeric_limits<decltype(Command::words)>::max() * sizeof(uint64_t));

int CellBytes(DType dtype) { return std::max(Width(dtype), kCellUnit); }

// The dtype that Widen, from core/tensor/cast.h, makes of `dtype`.
DType WideDType(DType dtype) {
  if (KindOf(dtype) == Kind::kComplex) return DType::kComplex128;
  if (KindOf(dtype) == Kind::kFloat) return DType::kFloat64;
  return dtype == DType::kUInt64 ? dtype : DType::kInt64;
}

uint8_t Byte(auto value) { return static_cast<uint8_t>(value); }

// A slot is used again only for cells as wide. Each byte then belongs to one lane, so lanes need
// not wait for each other, and a command may write over its own operands.
class Slots {
 public:
  Slot Take(DType dtype) {
    std::vector<Slot>& free = FreeFor(dtype);
    if (free.empty()) return std::exchange(units_, units_ + CellBytes(dtype) / kCellUnit);
    const Slot slot = free.back();
    free.pop_back();
    return slot;
  }

  void Release(DType dtype, Slot slot) {
    std::vector<Slot>& free = FreeFor(dtype);
    if (std::ranges::count(free, slot) == 0) free.push_back(slot);  // `a * a` releases a twice.
  }

  int bytes() const { return units_ * kCellUnit; }

 private:
  std::vector<Slot>& FreeFor(DType dtype) { return free_[CellBytes(dtype) / kCellUnit - 1]; }

  int units_ = 0;
  std::array<std::vector<Slot>, kMaxCellBytes / kCellUnit> free_;
};

class Assembler {
 public:
  explicit Assembler(const Tape& tape) : tape_(tape) {}

  Bytecode Finish(const Combining& combining) && {
    const auto& [function, work, dtype, elements, count] = combining;
    const Layout layout = Layout::Contiguous(count);
    const Slot element = AddRead({elements, layout}, {dtype});
    const int loop_begin = std::ssize(words_);
    const auto cast = [&](Slot slot, DType from, DType to) {
      return from == to ? slot : AddCast(slot, from, to);
    };
    const Slot value = cast(AddTape(), tape_.back().type.dtype, work);
    const Slot total = cast(element, dtype, work);
    Add({.opcode = Opcode::kCalculate,
         .dtype = Byte(work),
         .detail = Byte(function),
         .out = total,
         .in = {total, value}});
    if (work != dtype) AddCopy(AddCast(total, work, dtype), element, dtype);
    const int loop_end = std::ssize(words_);
    AddAccess({.opcode = Opcode::kStore, .detail = Byte(Width(dtype)), .in = {element}}, {dtype},
              elements, layout);
    return {std::move(words_), slots_.bytes(), /*is_brief=*/false, loop_begin, loop_end};
  }

  Bytecode Finish(const Evaluate& evaluate) && {
    const Type type = tape_.back().type;
    Command store{.opcode = type.is_bit ? Opcode::kStoreBits : Opcode::kStore,
                  .detail = Byte(Width(type.dtype)),
                  .in = {AddTape()}};
    if (evaluate.mask) {
      store.opcode = Opcode::kStoreWhere;
      store.in[1] = AddRead({evaluate.mask->words, evaluate.mask->layout}, kBit);
    }
    AddAccess(store, type, evaluate.out, evaluate.out_layout);
    return {std::move(words_), slots_.bytes(), is_brief_};
  }

 private:
  // This and those that follow return the slot of the value that they make.
  Slot AddTape() {
    const std::array<int, kMaxInstructions> last_uses = LastUses(tape_);
    for (int i = 0; i < std::ssize(tape_); ++i) {
      for (const int operand : tape_[i].operands) {
        if (last_uses[operand] == i) slots_.Release(tape_[operand].type.dtype, slot_of_[operand]);
      }
      slot_of_[i] = AddInstruction(tape_[i]);
    }
    return slot_of_[tape_.size() - 1];
  }

  Slot AddInstruction(const Instruction& instruction) {
    const Type type = instruction.type;
    const auto& operands = instruction.operands;
    const auto add = [&](Opcode opcode, auto detail, size_t argument_bytes = 0) {
      Command command{.opcode = opcode,
                      .dtype = Byte(tape_[operands[0]].type.dtype),
                      .detail = Byte(detail),
                      .out = slots_.Take(type.dtype)};
      std::ranges::transform(operands, command.in, [&](int place) { return slot_of_[place]; });
      Add(command, argument_bytes);
      return command.out;
    };
    const Overloaded add_action{
        [&](const Read& read) { return AddRead(read, type); },
        [&](const Constant& constant) { return AddConstant(constant, type); },
        [&](Cast) {
          return AddCast(slot_of_[operands[0]], tape_[operands[0]].type.dtype, type.dtype);
        },
        [&](const Ramp& ramp) {
          is_brief_ = false;
          const Slot out = slots_.Take(type.dtype);
          AddAccess({.opcode = Opcode::kRamp, .out = out}, kBit, nullptr,
                    ramp.layout);  // Unscaled.
          return out;
        },
        [&](Reinterpret) {
          return AddCopy(slot_of_[operands[0]], slots_.Take(type.dtype), type.dtype);
        },
        [&](const Search& search) {
          is_brief_ = false;
          const Slot out = add(Opcode::kSearch, 0, sizeof search);
          words_.insert(words_.end(), {reinterpret_cast<uintptr_t>(search.sorted),
                                       static_cast<uint64_t>(search.size), search.counts_equals});
          return out;
        },
        [&](Function function) {
          is_brief_ &= !RowOf(function).is_long && KindOf(type.dtype) != Kind::kComplex;
          return add(Opcode::kCalculate, function);
        },
        [&](Relation relation) { return add(Opcode::kCompare, relation); },
        [&](Gate gate) { return add(Opcode::kCombine, gate); },
        [&](Choose) { return add(Opcode::kChoose, CellBytes(type.dtype)); }};
    return std::visit(add_action, instruction.action);
  }

  Slot AddRead(const Read& read, Type type) {
    const Slot out = slots_.Take(type.dtype);
    AddAccess({.opcode = type.is_bit ? Opcode::kLoadBits : Opcode::kLoad,
               .detail = Byte(Width(type.dtype)),
               .out = out},
              type, read.data, read.layout);
    return out;
  }

  Slot AddConstant(const Constant& constant, Type type) {
    const Slot out = slots_.Take(type.dtype);
    std::array<std::byte, kMaxCellBytes> cell{};
    std::copy_n(constant.bytes.begin(), Width(type.dtype), cell.begin());
    Add({.opcode = Opcode::kFill, .detail = Byte(CellBytes(type.dtype)), .out = out}, sizeof(cell));
    Append(cell);
    return out;
  }

  Slot AddCopy(Slot from, Slot to, DType dtype) {
    if (from != to) {
      Add({.opcode = Opcode::kCopy, .detail = Byte(CellBytes(dtype)), .out = to, .in = {from}});
    }
    return to;
  }

  // Two halves take device code for each dtype, where whole casts would take it for each pair.
  Slot AddCast(Slot slot, DType from, DType to) {
    const DType wide = WideDType(from);
    if (from != wide) {
      const Slot widened = slots_.Take(wide);
      Add({.opcode = Opcode::kWiden, .dtype = Byte(from), .out = widened, .in = {slot}});
      if (to == wide) return widened;
      slots_.Release(wide, widened);
      slot = widened;
    }
    const Slot out = slots_.Take(to);
    Add({.opcode = Opcode::kNarrow,
         .dtype = Byte(wide),
         .detail = Byte(to),
         .out = out,
         .in = {slot}});
    return out;
  }

  void AddAccess(Command command, Type type, const void* data, const Layout& layout) {
    const Layout merged = layout.Merged();
    const int rank = static_cast<int>(merged.axes.size());
    const int scale = type.is_bit ? 1 : Width(type.dtype);
    Stretch stretch{static_cast<std::byte*>(const_cast<void*>(data)), merged.offset,
                    merged.size() - 1, rank, merged.IsRun()};
    if (!type.is_bit) stretch.data += std::exchange(stretch.offset, 0) * scale;
    Add(command, sizeof(stretch) + rank * sizeof(Walk::Step));
    Append(stretch);
    for (const Axis& axis : merged.axes) {
      Append(Walk::Step{Divisor::Of(axis.size), axis.stride * scale});
    }
  }

  void Add(Command command, size_t argument_bytes = 0) {
    command.words = (sizeof(command) + argument_bytes) / sizeof(uint64_t);
    Append(command);
  }

  template <class T>
  void Append(const T& value) {
    const auto words = std::bit_cast<std::array<uint64_t, sizeof(T) / sizeof(uint64_t)>>(value);
    words_.insert(words_.end(), words.begin(), words.end());
  }

  const Tape& tape_;
  Slots slots_;
  std::array<Slot, kMaxInstructions> slot_of_{};
  std::vector<uint64_t> words_;
  bool is_brief_ = true;
};

}  // namespace

Bytecode Assemble(const Evaluate& evaluate) { return Assembler(evaluate.tape).Finish(evaluate); }

Bytecode Assemble(const Tape& tape, const Combining& combining) {
  return Assembler(tape).Finish(combining);
}

}  // namespace tensift::kernels::cuda
