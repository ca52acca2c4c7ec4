// The tapes that the kernel suite runs, and a plain interpreter that says what they yield.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <map>
#include <vector>

#include "kernels/tape.h"
#include "tests/kernels/cases.h"

namespace tensift::kernels {

// The elements of `x`, each cast by Convert.
Bytes Converted(const Bytes& x, DType from, DType to);

// Whether a tape may hold `function`, or any relation, on operands of `dtype`.
bool Applies(Function function, DType dtype);
bool IsComparable(DType dtype);

// Whether back ends may round its results differently.
bool IsApproximate(Function function, DType dtype);

// A tape that works out each instruction as it is added, one element at a time. A bit is held as a
// byte. The methods that add an instruction return its place.
class TestTape {
 public:
  explicit TestTape(int64_t size) : size_(size) {}

  int AddRead(Type type, Operand operand);
  int AddSearch(Bytes sorted, bool counts_equals, int operand);
  int AddConstant(Type type, const Bytes& element);
  int Add(const Action& action, Type type, const absl::InlinedVector<int, 3>& operands);

  // The number of positions.
  int64_t size() const { return size_; }
  // Its Reads point nowhere.
  const Tape& tape() const { return tape_; }
  // What each Read or Search is to point to, by its place.
  const std::map<int, Bytes>& inputs() const { return inputs_; }

  Type type() const { return tape_.back().type; }
  const Bytes& result() const { return values_.back(); }
  // Whether it only moves its elements, so that even a NaN must keep its bits.
  bool OnlyMoves() const;

 private:
  int64_t size_;
  Tape tape_;
  std::map<int, Bytes> inputs_;
  std::vector<Bytes> values_;  // Of each instruction, at each position.
};

std::ostream& operator<<(std::ostream& out, const TestTape& tape);

// Adds random instructions to a tape with as many positions as `test`. Each method returns the
// place of a value of the given type.
class RandomTape : public TestTape {
 public:
  RandomTape(Random& random, const Case& test)
      : TestTape(test.size()), random_(random), test_(test) {}

  int AnyRead(Type type);
  int AnyRead(Type type, const Layout& layout);
  int AnyConstant(Type type);
  // At most `length` instructions, which is at least one. They often use earlier values again.
  int AnyExpression(Type type, int length);

 private:
  int AnyLeaf(Type type);
  // Each operand has at least one of the `length` instructions, and the action has the last.
  int AddOver(const Action& action, Type type, const std::vector<Type>& operands, int length);
  Bytes AnyValues(Type type, int64_t size);
  DType AnyDType(auto is_fit);

  Random& random_;
  Case test_;
};

}  // namespace tensift::kernels
