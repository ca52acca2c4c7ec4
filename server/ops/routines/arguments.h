// What a routine was given, by the names of its parameters in core/program/routines.txt.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string_view>
#include <vector>

#include "core/program/routines.h"
#include "server/ops/axes.h"
#include "server/ops/scope.h"
#include "server/ops/term.h"

namespace tensift::ops {

// A method that finds an argument of the wrong kind returns a harmless value, and leaves its
// refusal in status(). That then stands in place of whatever the routine returns.
class Arguments {
 public:
  // `bound` is from RoutineRow::Bind.
  Arguments(const RoutineRow& row, std::vector<const Given*> bound, int64_t part, Scope& scope,
            Context& context);

  const absl::Status& status() const { return status_; }
  Context& context() const { return context_; }

  // Which of `count` results is wanted.
  int Part(int count);

  // Whether it is given, and is not None.
  bool Has(std::string_view name) const;
  bool IsNone(std::string_view name) const;
  bool IsSequence(std::string_view name) const;

  // A tensor, or a weak number.
  Term Operand(std::string_view name);
  // The same, but a number has its own dtype.
  Term Array(std::string_view name);
  // The first parameter's.
  Term Array() { return Array(row_.parameters[0].name); }
  // Those of a sequence, or else the one operand.
  const std::vector<Term>& Items(std::string_view name);

  // For these, a 0-d tensor will do too.
  std::vector<Scalar> Numbers(std::string_view name);
  Shape Integers(std::string_view name);
  Shape Sizes(std::string_view name);  // Integers, which a 1-d tensor may hold.
  int64_t Integer(std::string_view name, int64_t otherwise);
  double Real(std::string_view name, double otherwise);
  bool Flag(std::string_view name, bool otherwise = false);

  std::optional<DType> DTypeOption();
  // One of `words`, and by default the first.
  std::string_view Word(std::string_view name, std::initializer_list<std::string_view> words);

  // The parameter `axis`, for a value of `shape`. By default it is all the axes.
  absl::StatusOr<AxisSet> Axes(const Shape& shape);

  // The same where it is one axis, of which None means that x is flat.
  struct Along {
    Term x;
    int axis;
  };
  absl::StatusOr<Along> AlongAxis(const Term& x, std::optional<int64_t> otherwise);

 private:
  // The parameter's place, or -1 if this routine lacks it.
  int PlaceOf(std::string_view name) const;
  const Given* Find(std::string_view name) const;
  void Refuse(std::string_view name, std::string_view wanted);

  const RoutineRow& row_;
  const std::vector<const Given*> bound_;
  const int64_t part_;
  Context& context_;
  std::vector<std::vector<Term>> terms_;  // For each parameter.
  absl::Status status_;
};

}  // namespace tensift::ops
