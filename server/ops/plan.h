// A program, checked and worked out once: each value has a numbered *slot*, and what reads it is
// counted. A step that repeats an earlier one shares that one's slot, so `t[t > 0] = t[t > 0] + 1`
// has one mask. The rehearsal, the store and the run all work from this.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "core/program/program.h"
#include "server/ops/loan.h"

namespace tensift::ops {

struct Slot {
  int reads = 0;  // Of its elements, by steps and by its output.
  std::optional<Output> output;
  bool is_borrowed = false;  // It is an input that is read where it lies, in the loan.
};

struct PlannedStep {
  // The slot of a value that the step names.
  int SlotOf(std::string_view name) const;

  // The same error with "step 2 (getitem): " or "line 1, column 7: " before its message.
  absl::Status Blame(const absl::Status& status) const;

  const Operation* operation;
  int number;  // In the program.
  TextPlace place;
  int result = 0;  // Its slot. A store or an append has none.
  absl::InlinedVector<std::pair<std::string_view, int>, 3> operands;
  // Its result has one use, by a reduction of all its elements to which their shape means nothing.
  bool only_reduced = false;
};

class Plan {
 public:
  // Refuses a program unless each value is defined once, and before its use.
  static absl::StatusOr<Plan> Of(Program program, Loan loan = {});

  Plan(Plan&&) = default;
  Plan& operator=(Plan&&) = default;

  const Program& program() const { return program_; }
  // To give them elements, or to take those away.
  TensorMap& inputs() { return program_.inputs; }

  const Loan& loan() const { return loan_; }

  // The inputs have the first slots, in their own order.
  const std::vector<Slot>& slots() const { return slots_; }
  // The steps that have a result, the stores and the appends.
  const std::vector<PlannedStep>& steps() const { return steps_; }
  const std::vector<PlannedStep>& stores() const { return stores_; }
  const std::vector<PlannedStep>& appends() const { return appends_; }

  // The names of the resident tensors that it uses, each with whether it writes that one.
  const std::map<std::string, bool, std::less<>>& residents() const { return residents_; }
  // Whether it stores a tensor under the name that it has not loaded.
  bool Replaces(std::string_view name) const;
  // Whether what it stores under the name is computed from the tensor that has the name now.
  bool ComputesFromItself(std::string_view name) const;

  // Whether it reads what the server holds. Such a request may have to start again, so its steps
  // never overwrite its inputs.
  bool reads_store() const { return reads_store_; }
  // Whether it calls any of NumPy's routines.
  bool has_routines() const { return has_routines_; }
  // Whether it writes or keeps anything.
  bool writes_store() const { return writes_store_; }

 private:
  // What is known of the values while steps are added.
  struct Names;

  Plan(Program program, Loan loan) : program_(std::move(program)), loan_(std::move(loan)) {}

  absl::Status AddStep(const Step& step, PlannedStep planned, Names& names);
  void CountReads(const PlannedStep& step);
  void NoteReductions();
  void NoteBorrowed();
  absl::Status AddOutput(const Output& output, const Names& names);

  Program program_;
  Loan loan_;
  std::vector<Slot> slots_;
  std::vector<PlannedStep> steps_;
  std::vector<PlannedStep> stores_;
  std::vector<PlannedStep> appends_;
  std::map<std::string, bool, std::less<>> residents_;
  bool reads_store_ = false;
  bool writes_store_ = false;
  bool has_routines_ = false;
};

}  // namespace tensift::ops
