// The operations that a step can hold. proto/tensift/v1/operations.proto states their rules.
//
// kName and Fields mirror that file: the codec and the executor know an operation only through
// them. Fields calls `visit(name, member)` for each member of `self`, which may be const. An
// enum is numbered as its twin in the message is.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "core/program/functions.h"
#include "core/program/index.h"
#include "core/tensor/dtype.h"
#include "core/tensor/scalar.h"
#include "core/tensor/shape.h"

namespace tensift {

// Names an input or an earlier step's result.
struct Ref {
  std::string name;

  friend bool operator==(const Ref&, const Ref&) = default;
};

// Names a value of which only the shape is read.
struct ShapeRef {
  std::string name;
};

using Operand = std::variant<Ref, Scalar>;

// What a routine can be given: Python's None, a value, a list or a tuple, a dtype, or a word.
struct None {};
using Sequence = std::vector<Operand>;
using Given = std::variant<None, Operand, Sequence, DType, std::string>;

struct RoutineArgument {
  static void Fields(auto& self, auto visit) {
    visit("keyword", self.keyword);
    visit("given", self.given);
  }

  std::string keyword;  // Empty if it is given by position.
  Given given;
};

namespace op {

struct MaskedSelect {
  static constexpr std::string_view kName = "masked_select";
  static void Fields(auto& self, auto visit) {
    visit("x", self.x);
    visit("mask", self.mask);
    visit("start_axis", self.start_axis);
    visit("vmap_axes", self.vmap_axes);
  }

  Ref x;
  Ref mask;
  std::optional<int64_t> start_axis;
  Shape vmap_axes;
};

struct MaskedSelectGrad {
  static constexpr std::string_view kName = "masked_select_grad";
  static void Fields(auto& self, auto visit) {
    visit("grad", self.grad);
    visit("mask", self.mask);
    visit("x_shape", self.x_shape);
    visit("start_axis", self.start_axis);
    visit("vmap_axes", self.vmap_axes);
  }

  Ref grad;
  Ref mask;
  Shape x_shape;
  std::optional<int64_t> start_axis;
  Shape vmap_axes;
};

struct MaskedAssign {
  static constexpr std::string_view kName = "masked_assign";
  static void Fields(auto& self, auto visit) {
    visit("x", self.x);
    visit("mask", self.mask);
    visit("value", self.value);
    visit("start_axis", self.start_axis);
  }

  Ref x;
  Ref mask;
  Operand value;
  int64_t start_axis = 0;
};

struct MaskedFill {
  static constexpr std::string_view kName = "masked_fill";
  static void Fields(auto& self, auto visit) {
    visit("x", self.x);
    visit("mask", self.mask);
    visit("value", self.value);
  }

  Ref x;
  Ref mask;
  Operand value;
};

struct MaskedScatter {
  static constexpr std::string_view kName = "masked_scatter";
  static void Fields(auto& self, auto visit) {
    visit("x", self.x);
    visit("mask", self.mask);
    visit("source", self.source);
  }

  Ref x;
  Ref mask;
  Ref source;
};

struct GetItem {
  static constexpr std::string_view kName = "getitem";
  static void Fields(auto& self, auto visit) {
    visit("x", self.x);
    visit("index", self.index);
    visit("unpack", self.unpack);
  }

  Ref x;
  Index<Ref> index;
  bool unpack = false;
};

struct SetItem {
  static constexpr std::string_view kName = "setitem";
  static void Fields(auto& self, auto visit) {
    visit("x", self.x);
    visit("index", self.index);
    visit("value", self.value);
    visit("numpy_scalars", self.numpy_scalars);
    visit("accumulate", self.accumulate);
    visit("unpack", self.unpack);
  }

  Ref x;
  Index<Ref> index;
  Operand value;
  bool numpy_scalars = false;
  std::optional<Function> accumulate;
  bool unpack = false;
};

struct ReshapeLike {
  static constexpr std::string_view kName = "reshape_like";
  static void Fields(auto& self, auto visit) {
    visit("x", self.x);
    visit("like", self.like);
    visit("lhs_begin", self.lhs_begin);
    visit("lhs_end", self.lhs_end);
    visit("rhs_begin", self.rhs_begin);
    visit("rhs_end", self.rhs_end);
  }

  Ref x;
  ShapeRef like;
  std::optional<int64_t> lhs_begin;
  std::optional<int64_t> lhs_end;
  std::optional<int64_t> rhs_begin;
  std::optional<int64_t> rhs_end;
};

struct Reshape {
  static constexpr std::string_view kName = "reshape";
  static void Fields(auto& self, auto visit) {
    visit("x", self.x);
    visit("shape", self.shape);
  }

  Ref x;
  Shape shape;
};

struct Measure {
  enum class Op { kShape = 1, kSize, kNdim };

  static constexpr std::string_view kName = "measure";
  static void Fields(auto& self, auto visit) {
    visit("op", self.op);
    visit("x", self.x);
    visit("axis", self.axis);
    visit("names", self.names);
  }

  Op op = Op::kShape;
  ShapeRef x;
  std::optional<int64_t> axis;
  std::optional<int64_t> names;
};

struct Where {
  static constexpr std::string_view kName = "where";
  static void Fields(auto& self, auto visit) {
    visit("mask", self.mask);
    visit("a", self.a);
    visit("b", self.b);
  }

  Ref mask;
  Operand a;
  Operand b;
};

struct Nonzero {
  static constexpr std::string_view kName = "nonzero";
  static void Fields(auto& self, auto visit) { visit("x", self.x); }

  Ref x;
};

struct CountNonzero {
  static constexpr std::string_view kName = "count_nonzero";
  static void Fields(auto& self, auto visit) {
    visit("x", self.x);
    visit("axes", self.axes);
  }

  Ref x;
  Shape axes;  // None listed means all.
};

struct Cast {
  static constexpr std::string_view kName = "cast";
  static void Fields(auto& self, auto visit) {
    visit("x", self.x);
    visit("dtype", self.dtype);
    visit("like", self.like);
  }

  Ref x;
  std::optional<DType> dtype;
  std::optional<Ref> like;
};

struct Full {
  static constexpr std::string_view kName = "full";
  static void Fields(auto& self, auto visit) {
    visit("shape", self.shape);
    visit("value", self.value);
    visit("dtype", self.dtype);
  }

  Shape shape;
  Operand value;
  std::optional<DType> dtype;
};

struct Compare {
  enum class Op { kEqual = 1, kNotEqual, kLess, kLessEqual, kGreater, kGreaterEqual };

  static constexpr std::string_view kName = "compare";
  static void Fields(auto& self, auto visit) {
    visit("op", self.op);
    visit("a", self.a);
    visit("b", self.b);
  }

  Op op = Op::kEqual;
  Operand a;
  Operand b;
};

struct Logical {
  enum class Op { kAnd = 1, kOr, kXor, kNot };

  static constexpr std::string_view kName = "logical";
  static void Fields(auto& self, auto visit) {
    visit("op", self.op);
    visit("a", self.a);
    visit("b", self.b);
    visit("bools_only", self.bools_only);
  }

  Op op = Op::kAnd;
  Operand a;
  std::optional<Operand> b;
  bool bools_only = false;
};

struct IsNan {
  static constexpr std::string_view kName = "isnan";
  static void Fields(auto& self, auto visit) { visit("x", self.x); }

  Ref x;
};

struct IsFinite {
  static constexpr std::string_view kName = "isfinite";
  static void Fields(auto& self, auto visit) { visit("x", self.x); }

  Ref x;
};

struct Arithmetic {
  using Op = Function;

  static constexpr std::string_view kName = "arithmetic";
  static void Fields(auto& self, auto visit) {
    visit("op", self.op);
    visit("a", self.a);
    visit("b", self.b);
    visit("in_place", self.in_place);
    visit("numpy_scalars", self.numpy_scalars);
    visit("python_numbers", self.python_numbers);
  }

  Op op = Op::kAdd;
  Operand a;
  std::optional<Operand> b;
  bool in_place = false;
  bool numpy_scalars = false;
  bool python_numbers = false;
};

struct Routine {
  static constexpr std::string_view kName = "routine";
  static void Fields(auto& self, auto visit) {
    visit("function", self.function);
    visit("arguments", self.arguments);
    visit("part", self.part);
  }

  std::string function;
  std::vector<RoutineArgument> arguments;
  int64_t part = 0;
};

struct Load {
  static constexpr std::string_view kName = "load";
  static void Fields(auto& self, auto visit) { visit("name", self.name); }

  std::string name;
};

struct Store {
  static constexpr std::string_view kName = "store";
  static void Fields(auto& self, auto visit) {
    visit("name", self.name);
    visit("value", self.value);
    visit("if_version", self.if_version);
    visit("if_absent", self.if_absent);
    visit("ttl_millis", self.ttl_millis);
    visit("transient", self.transient);
  }

  std::string name;
  Ref value;
  std::optional<int64_t> if_version;
  bool if_absent = false;
  std::optional<int64_t> ttl_millis;
  std::optional<bool> transient;
};

struct Recall {
  static constexpr std::string_view kName = "recall";
  static void Fields(auto& self, auto visit) { visit("id", self.id); }

  std::string id;
};

struct Append {
  static constexpr std::string_view kName = "append";
  static void Fields(auto& self, auto visit) {
    visit("name", self.name);
    visit("rows", self.rows);
    visit("if_version", self.if_version);
  }

  std::string name;
  Ref rows;
  std::optional<int64_t> if_version;
};

}  // namespace op

using Operation =
    std::variant<op::MaskedSelect, op::MaskedSelectGrad, op::MaskedAssign, op::MaskedFill,
                 op::MaskedScatter, op::GetItem, op::SetItem, op::ReshapeLike, op::Reshape,
                 op::Where, op::Nonzero, op::CountNonzero, op::Cast, op::Full, op::Compare,
                 op::Logical, op::IsNan, op::IsFinite, op::Arithmetic, op::Load, op::Store,
                 op::Recall, op::Append, op::Routine, op::Measure>;

}  // namespace tensift
