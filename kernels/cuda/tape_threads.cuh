// The interpreter of bytecode. Opcodes, dtypes and functions are switches that a whole grid takes
// the same way, and a lane takes each once for all its positions.
#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "core/program/definitions.h"
#include "core/tensor/cast.h"
#include "kernels/cuda/chain.cuh"
#include "kernels/cuda/tile.cuh"

namespace tensift::kernels::cuda {

// As many cells of T as fit in eight registers. Wider elements go round a loop, which saves both
// registers and code.
template <class T>
inline constexpr int kBatch = 32 / sizeof(Cell<T>);

template <int kDepth>
class Interpreter {
 public:
  TENSIFT_DEVICE Interpreter(const Tile<kDepth>& tile, const Command& command)
      : tile_(tile), command_(command) {}

  // Returns whether more commands follow.
  TENSIFT_DEVICE bool Run() const {
    switch (command_.opcode) {  // clang-format off
      case Opcode::kLoad: tile_.Load(command_); break;
      case Opcode::kLoadBits: tile_.LoadBits(command_); break;
      case Opcode::kRamp: if constexpr (kIsComplete) tile_.Ramp(command_); break;
      case Opcode::kCopy: RunCopy(); break;
      case Opcode::kSearch: if constexpr (kIsComplete) RunSearch(); break;
      case Opcode::kFill: RunFill(); break;
      case Opcode::kWiden: RunWiden(); break;
      case Opcode::kNarrow: RunNarrow(); break;
      case Opcode::kCalculate: RunCalculate(); break;
      case Opcode::kCompare: RunCompare(); break;
      case Opcode::kCombine: RunCombine(); break;
      case Opcode::kChoose: RunChoose(); break;
      case Opcode::kStore:
      case Opcode::kStoreWhere: tile_.Store(command_); return false;
      case Opcode::kStoreBits: tile_.StoreBits(command_); return false;
    }  // clang-format on
    return true;
  }

 private:
  // Only RunLargeTape has the commands that take much code or many registers.
  static constexpr bool kIsComplete = kDepth == RunLargeTape::kDepth;

  // out[i] = result(i), for each of the lane's positions. A batch is made before any of it is
  // stored, since the compiler cannot move a load past a store to what may be the same slot.
  template <int kMostAtOnce, class Result>
  TENSIFT_DEVICE void Produce(Result result) const {
    constexpr int kSize = std::min(kMostAtOnce, kDepth);
    using T = decltype(result(0));
    const Cells<T> out = tile_.template CellsOf<T>(command_.out);
#pragma unroll 1
    for (int start = 0; start < kDepth; start += kSize) {
      T batch[kSize];
#pragma unroll
      for (int i = 0; i < kSize; ++i) batch[i] = result(start + i);
#pragma unroll
      for (int i = 0; i < kSize; ++i) out[start + i] = batch[i];
    }
  }

  template <class T>
  TENSIFT_DEVICE Cells<T> In(int operand) const {
    return tile_.template CellsOf<T>(command_.in[operand]);
  }

  TENSIFT_DEVICE DType dtype() const { return static_cast<DType>(command_.dtype); }

  // Calls `visit` with a zero that is as wide as the cells.
  TENSIFT_DEVICE void VisitCell(auto visit) const {
    if (command_.detail == sizeof(uint32_t)) return visit(uint32_t{});
    return command_.detail == sizeof(uint64_t) ? visit(uint64_t{}) : visit(Bytes16{});
  }

  TENSIFT_DEVICE void RunFill() const {
    const auto* words = reinterpret_cast<const uint64_t*>(&command_ + 1);
    VisitCell([&]<class T>(T cell) {
      if constexpr (std::is_integral_v<T>) {
        cell = static_cast<T>(words[0]);
      } else {
        cell = {words[0], words[1]};
      }
      Produce<kDepth>([&](int) { return cell; });
    });
  }

  TENSIFT_DEVICE void RunCopy() const {
    VisitCell([&]<class T>(T) {
      const Cells<T> in = In<T>(0);
      Produce<kBatch<T>>([&](int i) { return in[i]; });
    });
  }

  TENSIFT_DEVICE void RunSearch() const {
    const auto& search = *reinterpret_cast<const Search*>(&command_ + 1);
    VisitDType(dtype(), [&]<class T>(T) {
      if constexpr (std::is_arithmetic_v<T>)
        SearchAmong(static_cast<const T*>(search.sorted), search);
    });
  }

  template <class T>
  TENSIFT_DEVICE void SearchAmong(const T* sorted, const Search& search) const {
    __builtin_assume(__isGlobal(sorted));
    const Cells<T> in = In<T>(0);
    Produce<1>([&](int i) {
      int64_t before = 0;
      for (int64_t length = search.size; length > 0; length /= 2) {
        const T middle = sorted[before + (length - 1) / 2];
        if (ComesBefore(middle, in[i], search.counts_equals)) before += length - length / 2;
      }
      return before;
    });
  }

  TENSIFT_DEVICE void RunWiden() const {
    VisitDType(dtype(), [&]<class T>(T) {
      const Cells<T> in = In<T>(0);
      Produce<kBatch<decltype(Widen(T{}))>>([&](int i) { return Widen(in[i]); });
    });
  }

  TENSIFT_DEVICE void RunNarrow() const {
    if (dtype() == DType::kInt64) return NarrowFrom<int64_t>();
    if (dtype() == DType::kUInt64) return NarrowFrom<uint64_t>();
    return dtype() == DType::kFloat64 ? NarrowFrom<double>() : NarrowFrom<Complex<double>>();
  }

  // One at a time, because there are nearly seventy of these and some are long.
  template <class Wide>
  TENSIFT_DEVICE void NarrowFrom() const {
    const Cells<Wide> in = In<Wide>(0);
    VisitDType(static_cast<DType>(command_.detail), [&]<class T>(T) {
      if constexpr (std::is_same_v<T, Bool>) {
        Produce<1>([&](int i) { return uint32_t{Narrow<Bool>(in[i]).byte}; });
      } else {
        Produce<1>([&](int i) { return Narrow<T>(in[i]); });
      }
    });
  }

  TENSIFT_DEVICE void RunCalculate() const {
    VisitDType(dtype(), [&]<class T>(T) { CalculateIn<T>(); });
  }

  template <class T>
  TENSIFT_DEVICE void CalculateIn() const {
    VisitFunction(static_cast<Function>(command_.detail), [&]<class F>(F) { CalculateBy<F, T>(); });
  }

  template <class F, class T>
  TENSIFT_DEVICE void CalculateBy() const {
    if constexpr (IsBriefIn<F, T> || (kIsComplete && WorksIn<F, T>)) {
      const Cells<T> a = In<T>(0);
      const Cells<T> b = In<T>(F::kRow.arity - 1);
      Produce<kBatch<T>>([&](int i) { return Calculate<F>(a[i], b[i]); });
    }
  }

  TENSIFT_DEVICE void RunCompare() const {
    VisitDType(dtype(), [&]<class T>(T) {
      if constexpr (std::is_arithmetic_v<T> || kIsComplex<T>) {
        switch (static_cast<Relation>(command_.detail)) {  // clang-format off
          case Relation::kEqual: return CompareAs<T, Relation::kEqual>();
          case Relation::kNotEqual: return CompareAs<T, Relation::kNotEqual>();
          case Relation::kLess: return CompareAs<T, Relation::kLess>();
          case Relation::kLessEqual: return CompareAs<T, Relation::kLessEqual>();
        }  // clang-format on
      }
    });
  }

  template <class T, Relation kRelation>
  TENSIFT_DEVICE void CompareAs() const {
    const Cells<T> a = In<T>(0);
    const Cells<T> b = In<T>(1);
    Produce<kBatch<T>>([&](int i) { return uint32_t{Holds(kRelation, a[i], b[i])}; });
  }

  TENSIFT_DEVICE void RunCombine() const {
    switch (static_cast<Gate>(command_.detail)) {  // clang-format off
      case Gate::kAnd: return CombineBy<Gate::kAnd>();
      case Gate::kOr: return CombineBy<Gate::kOr>();
      case Gate::kXor: return CombineBy<Gate::kXor>();
    }  // clang-format on
  }

  template <Gate kGate>
  TENSIFT_DEVICE void CombineBy() const {
    const Cells<uint32_t> a = In<uint32_t>(0);
    const Cells<uint32_t> b = In<uint32_t>(1);
    Produce<kDepth>([&](int i) { return Combine(kGate, a[i], b[i]); });
  }

  TENSIFT_DEVICE void RunChoose() const {
    const Cells<uint32_t> bits = In<uint32_t>(0);
    VisitCell([&]<class T>(T) {
      const Cells<T> a = In<T>(1);
      const Cells<T> b = In<T>(2);
      Produce<kBatch<T>>([&](int i) { return (bits[i] != 0 ? a : b)[i]; });
    });
  }

  const Tile<kDepth>& tile_;
  const Command& command_;
};

TENSIFT_DEVICE void RunThread(const RunTape& body, int64_t thread) {
  const Tile<RunTape::kDepth> tile(thread, body.size, body.slot_bytes);
  const auto* commands = reinterpret_cast<const Command*>(body.code);
  int at = 0;
  while (Interpreter(tile, commands[at]).Run()) at += commands[at].words;
}

TENSIFT_DEVICE void RunThread(const RunLargeTape& body, int64_t thread) {
  Chain chain(body, thread);
  if (chain.is_empty()) return;
  const auto* commands = reinterpret_cast<const Command*>(body.code);
  for (int at = 0;; at += commands[at].words) {
    if (at == body.loop_end && chain.Advance()) at = body.loop_begin;
    const bool is_in_loop = at >= body.loop_begin && at < body.loop_end;
    const Tile<RunLargeTape::kDepth> tile(is_in_loop ? chain.position() : chain.element(),
                                          body.size, body.slot_bytes);
    if (!Interpreter(tile, commands[at]).Run()) return;
  }
}

TENSIFT_DEVICE void RunThread(const StoreWords& body, int64_t i) {
  body.to[body.first + i] = body.words[i];
}

}  // namespace tensift::kernels::cuda
