#include "tests/kernels/tapes.h"

#include <algorithm>
#include <cstring>
#include <ostream>
#include <type_traits>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/base/overloaded.h"
#include "core/program/definitions.h"
#include "core/tensor/cast.h"

namespace tensift::kernels {
namespace {

template <class T>
T At(const Bytes& elements, int64_t i) {
  return reinterpret_cast<const T*>(elements.data())[i];
}

// element(0), element(1), and so on.
Bytes Tabulate(int64_t size, auto element) {
  using T = decltype(element(0));
  Bytes elements(size * sizeof(T));
  for (int64_t i = 0; i < size; ++i) reinterpret_cast<T*>(elements.data())[i] = element(i);
  return elements;
}

template <class Wide>
Bytes Narrowed(const Bytes& wide, DType to) {
  return VisitDType(to, [&]<class To>(To) {
    return Tabulate(wide.size() / sizeof(Wide),
                    [&](int64_t i) { return Narrow<To>(At<Wide>(wide, i)); });
  });
}

// Works out one instruction from the values of those before it.
struct Interpreter {
  Bytes operator()(const Read& read) const { return Take(*input, width(), Offsets(read.layout)); }

  Bytes operator()(const Constant& constant) const {
    Bytes out(size * width());
    for (int64_t i = 0; i < size; ++i) std::memcpy(&out[i * width()], &constant.bytes, width());
    return out;
  }

  Bytes operator()(const Ramp& ramp) const {
    const std::vector<int64_t> offsets = Offsets(ramp.layout);
    return Tabulate(size, [&](int64_t i) { return offsets[i]; });
  }

  Bytes operator()(Reinterpret) const { return operand(0); }

  Bytes operator()(const Search& search) const {
    return VisitDType(operand_dtype(), [&]<class T>(T) {
      return Tabulate(size, [&](int64_t i) {
        int64_t before = 0;
        if constexpr (std::is_arithmetic_v<T>) {
          const auto is_less = [](T a, T b) {
            return a < b || (IsNotANumber(b) && !IsNotANumber(a));
          };
          const T x = At<T>(operand(0), i);
          for (int64_t j = 0; j < search.size; ++j) {
            before +=
                search.counts_equals ? !is_less(x, At<T>(*input, j)) : is_less(At<T>(*input, j), x);
          }
        }
        return before;
      });
    });
  }

  Bytes operator()(Cast) const {
    return Converted(operand(0), operand_dtype(), instruction.type.dtype);
  }

  Bytes operator()(Function function) const {
    const Bytes& a = operand(0);
    const Bytes& b = operand(RowOf(function).arity - 1);
    return VisitFunction(function, [&]<class F>(F) {
      return VisitDType(operand_dtype(), [&]<class T>(T) {
        if constexpr (WorksIn<F, T>) {
          return Tabulate(size, [&](int64_t i) { return Calculate<F>(At<T>(a, i), At<T>(b, i)); });
        } else {
          return Bytes();
        }
      });
    });
  }

  Bytes operator()(Relation relation) const {
    const Bytes& a = operand(0);
    const Bytes& b = operand(1);
    return VisitDType(operand_dtype(), [&]<class T>(T) {
      if constexpr (std::is_arithmetic_v<T> || kIsComplex<T>) {
        return Tabulate(size, [&](int64_t i) { return Holds(relation, At<T>(a, i), At<T>(b, i)); });
      } else {
        return Bytes();
      }
    });
  }

  Bytes operator()(Gate gate) const {
    return Tabulate(size, [&](int64_t i) { return Combine(gate, operand(0)[i], operand(1)[i]); });
  }

  Bytes operator()(Choose) const {
    Bytes out(size * width());
    for (int64_t i = 0; i < size; ++i) {
      std::memcpy(&out[i * width()], &operand(operand(0)[i] ? 1 : 2)[i * width()], width());
    }
    return out;
  }

  int width() const { return Width(instruction.type.dtype); }
  const Bytes& operand(int i) const { return values[instruction.operands[i]]; }
  DType operand_dtype() const { return tape[instruction.operands[0]].type.dtype; }

  const Instruction& instruction;
  const Tape& tape;
  const std::vector<Bytes>& values;
  int64_t size;
  const Bytes* input;  // Of a Read or a Search.
};

std::string Describe(const Action& action) {
  return std::visit(
      Overloaded{[](const Read& read) { return "Read " + kernels::Describe(read.layout); },
                 [](const Constant&) { return std::string("Constant"); },
                 [](const Ramp& ramp) { return "Ramp " + kernels::Describe(ramp.layout); },
                 [](Reinterpret) { return std::string("Reinterpret"); },
                 [](const Search& search) { return absl::StrCat("Search among ", search.size); },
                 [](Cast) { return std::string("Cast"); },
                 [](Function function) { return std::string(RowOf(function).name); },
                 [](Relation relation) { return absl::StrCat("Relation#", relation); },
                 [](Gate gate) { return absl::StrCat("Gate#", gate); },
                 [](Choose) { return std::string("Choose"); }},
      action);
}

}  // namespace

Bytes Converted(const Bytes& x, DType from, DType to) {
  return VisitDType(from, [&]<class From>(From) {
    const auto widened = [&](int64_t i) { return Widen(At<From>(x, i)); };
    return Narrowed<decltype(widened(0))>(Tabulate(x.size() / sizeof(From), widened), to);
  });
}

bool Applies(Function function, DType dtype) {
  return VisitFunction(function, [&]<class F>(F) {
    return VisitDType(dtype, []<class T>(T) { return WorksIn<F, T>; });
  });
}

bool IsApproximate(Function function, DType dtype) {
  const FunctionRow& row = RowOf(function);
  const bool is_of_library = function == Function::kPower || row.rule == DTypeRule::kSmallestFloat;
  return row.is_long && is_of_library && KindOf(dtype) >= Kind::kFloat;
}

bool IsComparable(DType dtype) {
  return VisitDType(dtype, []<class T>(T) { return std::is_arithmetic_v<T> || kIsComplex<T>; });
}

int TestTape::AddRead(Type type, Operand operand) {
  inputs_[static_cast<int>(tape_.size())] = std::move(operand.bytes);
  return Add(Read{nullptr, std::move(operand.layout)}, type, {});
}

int TestTape::AddSearch(Bytes sorted, bool counts_equals, int operand) {
  const int64_t count = std::ssize(sorted) / Width(tape_[operand].type.dtype);
  inputs_[static_cast<int>(tape_.size())] = std::move(sorted);
  return Add(Search{nullptr, count, counts_equals}, {DType::kInt64}, {operand});
}

int TestTape::AddConstant(Type type, const Bytes& element) {
  Constant constant;
  std::memcpy(constant.bytes.data(), element.data(), element.size());
  return Add(constant, type, {});
}

int TestTape::Add(const Action& action, Type type, const absl::InlinedVector<int, 3>& operands) {
  const int place = static_cast<int>(tape_.size());
  const Bytes* input = inputs_.contains(place) ? &inputs_[place] : nullptr;
  tape_.push_back({action, type, operands});
  values_.push_back(std::visit(Interpreter{tape_.back(), tape_, values_, size_, input}, action));
  return place;
}

bool TestTape::OnlyMoves() const {
  return std::ranges::all_of(tape_, [](const Instruction& instruction) {
    return instruction.type.is_bit || instruction.operands.empty() ||
           std::holds_alternative<Choose>(instruction.action);
  });
}

std::ostream& operator<<(std::ostream& out, const TestTape& tape) {
  out << tape.size() << " positions of\n";
  for (int place = 0; const auto& [action, type, operands] : tape.tape()) {
    out << "  " << place++ << "  " << (type.is_bit ? "bit" : Name(type.dtype)) << "  "
        << Describe(action) << ' ' << absl::StrJoin(operands, " ") << '\n';
  }
  return out;
}

Bytes RandomTape::AnyValues(Type type, int64_t size) {
  return type.is_bit ? random_.Bits(size, Pattern::kHalf) : random_.Numbers(type.dtype, size);
}

DType RandomTape::AnyDType(auto is_fit) {
  while (true) {
    const DType dtype = kAllDTypes[random_.Below(kAllDTypes.size())];
    if (is_fit(dtype)) return dtype;
  }
}

int RandomTape::AnyRead(Type type) {
  if (test_.contiguous) return AnyRead(type, Layout::Contiguous(size()));
  // Reads need not agree on their axes, and a Read of bits may start within a word.
  Shape shape = test_.shape;
  if (random_.Below(4) == 0) std::ranges::reverse(shape);
  Layout layout = random_.View(shape, /*may_repeat=*/true);
  if (type.is_bit) layout.offset += random_.Below(2) * random_.Below(130);
  return AnyRead(type, layout);
}

int RandomTape::AnyRead(Type type, const Layout& layout) {
  return AddRead(type, {Width(type.dtype), AnyValues(type, Reach(layout)), layout});
}

int RandomTape::AnyConstant(Type type) { return AddConstant(type, AnyValues(type, 1)); }

int RandomTape::AnyLeaf(Type type) {
  std::vector<int> earlier;
  for (int place = 0; place < std::ssize(tape()); ++place) {
    if (tape()[place].type == type) earlier.push_back(place);
  }
  const bool may_read = std::ssize(inputs()) < kMaxReads;
  if (!earlier.empty() && random_.Below(may_read ? 4 : 2) == 0) {
    return earlier[random_.Below(std::ssize(earlier))];
  }
  return may_read && random_.Below(4) != 0 ? AnyRead(type) : AnyConstant(type);
}

int RandomTape::AddOver(const Action& action, Type type, const std::vector<Type>& operands,
                        int length) {
  absl::InlinedVector<int, 3> places;
  int spare = length - 1 - static_cast<int>(operands.size());
  for (const Type& operand : operands) {
    const int share = &operand == &operands.back() ? spare : random_.Below(spare + 1);
    spare -= share;
    places.push_back(AnyExpression(operand, 1 + share));
  }
  return Add(action, type, places);
}

int RandomTape::AnyExpression(Type type, int length) {
  if (length == 1) return AnyLeaf(type);
  const int64_t pick = random_.Below(8);
  if (type.is_bit && length > 2 && pick < 4) {
    const Type compared{AnyDType(IsComparable)};
    return AddOver(static_cast<Relation>(pick), type, {compared, compared}, length);
  }
  if (type.is_bit && length > 2 && pick < 7) {
    return AddOver(static_cast<Gate>(pick - 4), type, {kBit, kBit}, length);
  }
  if (type.is_bit) return AddOver(Cast{}, type, {{AnyDType([](DType) { return true; })}}, length);

  // Those up to kMaximum are in most real tapes.
  const Function function = kAllFunctions[random_.Below(
      random_.Below(3) == 0 ? kFunctionCount : static_cast<int>(Function::kMaximum))];
  // The sign of a computed NaN differs between the back ends, and copysign would show it.
  const bool is_exact = !IsApproximate(function, type.dtype) && function != Function::kCopysign;
  if (const int arity = RowOf(function).arity;
      pick < 6 && length > arity && Applies(function, type.dtype) && is_exact) {
    return AddOver(function, type, std::vector(arity, type), length);
  }
  if (length > 3 && pick % 3 == 0) return AddOver(Choose{}, type, {kBit, type, type}, length);
  if (type.dtype == DType::kBool && pick % 2 == 0) return AddOver(Cast{}, type, {kBit}, length);
  const Type other{AnyDType([&](DType dtype) { return dtype != type.dtype; })};
  return AddOver(Cast{}, type, {other}, length);
}

}  // namespace tensift::kernels
