// A tape: elementwise instructions that a back end runs in one pass, with no tensor in between.
//
// `(x - 1) * (x - 1) < y` for a float32 x and a float64 y:
//
//   0  float32  Read x
//   1  float32  Constant 1
//   2  float32  kSubtract 0 1
//   3  float32  kMultiply 2 2
//   4  float64  Cast 3
//   5  float64  Read y
//   6  bit      kLess 4 5
//
// Each instruction rounds to its own type, so a tape gives the bits that its steps would one by
// one.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <variant>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "core/program/functions.h"
#include "core/tensor/dtype.h"
#include "core/tensor/element.h"
#include "core/tensor/layout.h"

namespace tensift::kernels {

// What an instruction yields for each position: an element of a dtype, or one bit.
struct Type {
  friend bool operator==(Type, Type) = default;

  DType dtype;
  bool is_bit = false;  // The dtype is then bool.
};

inline constexpr Type kBit{DType::kBool, true};

// The element or the bit at `layout.OffsetOf(position)`. Bits lie in 64-bit words, lowest first,
// and may have any layout here.
struct Read {
  friend bool operator==(const Read&, const Read&) = default;

  const void* data;
  Layout layout;
};

// The same element at each position. A bit is the first byte, which is 0 or 1.
struct Constant {
  friend bool operator==(const Constant&, const Constant&) = default;

  alignas(8) std::array<std::byte, 16> bytes{};
};

// The int64 `layout.OffsetOf(position)` itself, with which to count along axes.
struct Ramp {
  friend bool operator==(const Ramp&, const Ramp&) = default;

  Layout layout;
};

// The bits of one operand, as another dtype of the same width.
struct Reinterpret {
  friend bool operator==(Reinterpret, Reinterpret) = default;
};

// How many of `size` elements come before one operand, as an int64. The elements lie in order at
// `sorted`, and have the operand's dtype: an integer, a float32 or a float64. NaN comes last.
struct Search {
  friend bool operator==(const Search&, const Search&) = default;

  const void* sorted;
  int64_t size;
  bool counts_equals;
};

// One operand of another type. Between dtypes it is Convert, from core/tensor/cast.h. Any dtype
// becomes a bit, which says whether it is not zero. A bit becomes only a bool, 0 or 1.
struct Cast {
  friend bool operator==(Cast, Cast) = default;
};

// A bit from two operands of one dtype, which is neither bool nor a ShortFloat. The greater-than
// relations are these with their operands swapped.
enum class Relation { kEqual, kNotEqual, kLess, kLessEqual };

// A bit from two bits.
enum class Gate { kAnd, kOr, kXor };

// The second operand where the first, a bit, is true, and the third elsewhere. Those two have the
// result's dtype, and are moved with their bits unchanged.
struct Choose {
  friend bool operator==(Choose, Choose) = default;
};

// The operands of a Function have the result's dtype, in which it works.
using Action =
    std::variant<Read, Constant, Ramp, Reinterpret, Search, Cast, Function, Relation, Gate, Choose>;

struct Instruction {
  friend bool operator==(const Instruction&, const Instruction&) = default;

  Action action;
  Type type;
  absl::InlinedVector<int, 3> operands;  // Earlier instructions, by their places on the tape.
};

// The last instruction is the result, and each other one is an operand of a later one.
using Tape = std::vector<Instruction>;

inline constexpr int kMaxInstructions = 48;
inline constexpr int kMaxReads = 12;

// About how many brief instructions take as long as this one.
inline double EffortOf(const Action& action, Type type) {
  constexpr double kLong = 16;
  const auto* function = std::get_if<Function>(&action);
  if (function && RowOf(*function).is_long) return kLong;
  if (function && KindOf(type.dtype) == Kind::kComplex) return kLong / 4;
  return std::holds_alternative<Search>(action) ? kLong : 1;
}

// The operand at each place on the tape is last used by the instruction at this one.
inline std::array<int, kMaxInstructions> LastUses(const Tape& tape) {
  std::array<int, kMaxInstructions> last{};
  for (int i = 0; i < std::ssize(tape); ++i) {
    for (const int operand : tape[i].operands) last[operand] = i;
  }
  return last;
}

// ---- What the closed sets of actions do. constexpr, so that device code can call it.

template <class T>
constexpr bool Holds(Relation relation, T a, T b) {
  switch (relation) {  // clang-format off
    case Relation::kEqual: return a == b;
    case Relation::kNotEqual: return a != b;
    case Relation::kLess: return a < b;
    case Relation::kLessEqual: break;
  }  // clang-format on
  return a <= b;
}

// NumPy orders complex numbers by real part, then imaginary, and leaves any with a NaN unordered.
template <class T>
constexpr bool Holds(Relation relation, Complex<T> a, Complex<T> b) {
  if (relation == Relation::kNotEqual) return a.re != b.re || a.im != b.im;
  if (a.re == b.re) return Holds(relation, a.im, b.im);
  return relation != Relation::kEqual && a.re < b.re && a.im == a.im && b.im == b.im;
}

// Whether a Search for `x` counts `element`.
template <class T>
constexpr bool ComesBefore(T element, T x, bool counts_equals) {
  return counts_equals
             ? (element <= x) | (x != x)                // NOLINT(misc-redundant-expression)
             : !(element >= x) & (element == element);  // NOLINT(misc-redundant-expression)
}

// For as many bits at once as a Word has.
template <class Word>
constexpr Word Combine(Gate gate, Word a, Word b) {
  switch (gate) {  // clang-format off
    case Gate::kAnd: return a & b;
    case Gate::kOr: return a | b;
    case Gate::kXor: break;
  }  // clang-format on
  return a ^ b;
}

}  // namespace tensift::kernels
