#include "kernels/cpu/joins.h"

#include <algorithm>
#include <utility>
#include <variant>

namespace tensift::kernels::cpu {
namespace {

class Joiner {
 public:
  explicit Joiner(JoinedTape& joined) : tape_(joined.tape), loops_(joined.loops) {
    for (int place = 0; place < std::ssize(tape_); ++place) {
      for (const int operand : tape_[place].operands) {
        users_[operand] = users_[operand] == kNone || users_[operand] == place ? place : kSeveral;
      }
    }
  }

  // (a - b) * (a - b), and then sum + that.
  void JoinSquares(int place) {
    Instruction& instruction = tape_[place];
    auto& operands = instruction.operands;
    if (Is(place, Function::kMultiply) && operands[0] == operands[1] &&
        Is(operands[0], Function::kSubtract) && users_[operands[0]] == place) {
      loops_[place] = simd::SquaredGapLoop(instruction.type.dtype, /*adds=*/false);
      if (loops_[place] != nullptr) operands = tape_[operands[0]].operands;
    } else if (Is(place, Function::kAdd) && operands[0] != operands[1]) {
      for (const int side : {1, 0}) {
        const Instruction& square = tape_[operands[side]];
        if (square.action != Action(Function::kMultiply) || !loops_[operands[side]] ||
            users_[operands[side]] != place) {
          continue;
        }
        loops_[place] = simd::SquaredGapLoop(instruction.type.dtype, /*adds=*/true);
        operands = {square.operands[0], square.operands[1], operands[1 - side]};
        return;
      }
    }
  }

  // A float64 sum plus a float32 that is cast for it, and then plus another.
  void JoinWidening(int place) {
    auto& operands = tape_[place].operands;
    if (!Is(place, Function::kAdd) || tape_[place].type.dtype != DType::kFloat64) return;
    const int sum = operands[0];
    const int cast = operands[1];
    if (sum == cast || !Is(cast, Cast{}) || users_[cast] != place) return;
    const int term = tape_[cast].operands[0];
    if (tape_[term].type.dtype != DType::kFloat32) return;
    const bool is_second = loops_[sum] == simd::WidenAndAddLoop(1) && users_[sum] == place;
    loops_[place] = simd::WidenAndAddLoop(is_second ? 2 : 1);
    operands.pop_back();
    if (is_second) operands = tape_[sum].operands;
    operands.push_back(term);
  }

  // low < x and x < high, anywhere in one conjunction. The later of the two tests both, and the
  // earlier leaves the conjunction.
  void JoinBounds(int place) {
    for (int earlier = 0; earlier < place && IsLoneTest(place); ++earlier) {
      if (!IsLoneTest(earlier) || ConjunctionOf(earlier) != ConjunctionOf(place)) continue;
      for (const auto& [lower, upper] : {std::pair(earlier, place), {place, earlier}}) {
        const int low = tape_[lower].operands[0];
        const int x = tape_[lower].operands[1];
        const int high = tape_[upper].operands[1];
        if (tape_[upper].operands[0] != x || !IsConstant(low) || !IsConstant(high)) continue;
        loops_[place] =
            simd::BetweenLoop(std::get<Relation>(tape_[lower].action),
                              std::get<Relation>(tape_[upper].action), tape_[x].type.dtype);
        if (loops_[place] == nullptr) continue;
        tape_[place].operands = {low, x, high};
        return Withdraw(earlier);
      }
    }
  }

  // Drops what the result no longer needs.
  void Compact() {
    std::array<bool, kMaxInstructions> is_needed{};
    is_needed[result_] = true;
    for (int place = result_; place >= 0; --place) {
      for (const int operand : tape_[place].operands) is_needed[operand] |= is_needed[place];
    }
    std::array<int, kMaxInstructions> moved{};
    int size = 0;
    for (int place = 0; place <= result_; ++place) {
      if (!is_needed[place]) continue;
      for (int& operand : tape_[place].operands) operand = moved[operand];
      moved[place] = size;
      loops_[size] = loops_[place];
      std::swap(tape_[size++], tape_[place]);
    }
    tape_.resize(size);
  }

 private:
  // The first instruction uses none.
  static constexpr int kNone = 0;
  static constexpr int kSeveral = -1;

  template <class Kind>
  bool Is(int place, Kind kind) const {
    return loops_[place] == nullptr && tape_[place].action == Action(kind);
  }

  bool IsConstant(int place) const { return std::holds_alternative<Constant>(tape_[place].action); }

  // Whether it is used once, and by an And.
  bool IsConjunct(int place) const {
    const int user = users_[place];
    return user > kNone && Is(user, Gate::kAnd) &&
           tape_[user].operands[0] != tape_[user].operands[1];
  }

  bool IsLoneTest(int place) const {
    return std::holds_alternative<Relation>(tape_[place].action) && loops_[place] == nullptr &&
           IsConjunct(place);
  }

  int ConjunctionOf(int place) const {
    while (IsConjunct(place)) place = users_[place];
    return place;
  }

  // Puts a conjunct's sibling in the place of their And.
  void Withdraw(int conjunct) {
    const int gate = std::exchange(users_[conjunct], kNone);
    const auto& pair = tape_[gate].operands;
    const int sibling = pair[0] == conjunct ? pair[1] : pair[0];
    for (Instruction& later : tape_) std::ranges::replace(later.operands, gate, sibling);
    if (users_[sibling] == gate) users_[sibling] = users_[gate];
    if (result_ == gate) result_ = sibling;
  }

  Tape& tape_;
  std::array<simd::Loop, kMaxInstructions>& loops_;
  std::array<int, kMaxInstructions> users_{};  // The one instruction that uses each, if it is one.
  int result_ = static_cast<int>(tape_.size()) - 1;
};

}  // namespace

JoinedTape::JoinedTape(Tape original) : tape(std::move(original)) {
  Joiner joiner(*this);
  for (int place = 0; place < std::ssize(tape); ++place) {
    joiner.JoinSquares(place);
    joiner.JoinWidening(place);
    joiner.JoinBounds(place);
  }
  joiner.Compact();
}

}  // namespace tensift::kernels::cpu
