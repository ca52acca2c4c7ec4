// NumPy's functions, under its own names and with its own parameters. docs/functions.md lists them.
//
//   const Expr t = Load("points");
//   const Expr centre = np::mean(t, np::Argument("axis", 0));
//   const Expr distance = np::linalg::norm(t - centre, np::Argument("axis", 1));
//   const Expr nearest = np::topk.part(1)(distance, 100, np::Argument("largest", false));
//   const Expr both = np::concatenate(np::Sequence{t, t});
#pragma once

#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "core/program/expression.h"

namespace tensift::np {

// A list or a tuple: axes, a shape, quantiles, a range, or the tensors to join.
using Sequence = std::vector<Expr>;

struct Argument {
  using Value = std::variant<None, Expr, Sequence, DType, std::string>;

  // One that is given by position.
  template <std::convertible_to<Value> T>
  Argument(T given) : value(std::move(given)) {}
  Argument(std::string name, Value given) : keyword(std::move(name)), value(std::move(given)) {}

  std::string keyword;
  Value value;
};

// The function of that name, or else a mistake. `part` picks one result of a tuple.
Expr Call(std::string_view name, std::vector<Argument> arguments, int64_t part = 0);

class Callable {
 public:
  constexpr explicit Callable(std::string_view name, int64_t part = 0) : name_(name), part_(part) {}

  template <std::convertible_to<Argument>... Arguments>
  Expr operator()(Arguments... arguments) const {
    return Call(name_, {Argument(std::move(arguments))...}, part_);
  }

  // Where NumPy gives a tuple, a call gives its first result. This gives another.
  constexpr Callable part(int64_t index) const { return Callable(name_, index); }

 private:
  std::string_view name_;
  int64_t part_;
};

// clang-format off
inline constexpr Callable
    abs{"abs"}, add{"add"}, all{"all"}, any{"any"}, arange{"arange"}, arccos{"arccos"},
    arccosh{"arccosh"}, arcsin{"arcsin"}, arcsinh{"arcsinh"}, arctan{"arctan"}, arctan2{"arctan2"},
    arctanh{"arctanh"}, argmax{"argmax"}, argmin{"argmin"}, argpartition{"argpartition"},
    argsort{"argsort"}, bincount{"bincount"}, bitwise_and{"bitwise_and"}, bitwise_or{"bitwise_or"},
    bitwise_xor{"bitwise_xor"}, cbrt{"cbrt"}, ceil{"ceil"}, clip{"clip"},
    concatenate{"concatenate"}, conjugate{"conjugate"}, copysign{"copysign"}, cos{"cos"},
    cosh{"cosh"}, count_nonzero{"count_nonzero"}, cumsum{"cumsum"}, deg2rad{"deg2rad"},
    divide{"divide"}, empty_like{"empty_like"}, exp{"exp"}, exp2{"exp2"},
    expand_dims{"expand_dims"}, expm1{"expm1"}, flip{"flip"}, floor{"floor"},
    floor_divide{"floor_divide"}, fmax{"fmax"}, fmin{"fmin"}, fmod{"fmod"}, full_like{"full_like"},
    histogram{"histogram"}, histogram_bin_edges{"histogram_bin_edges"}, hypot{"hypot"},
    imag{"imag"}, invert{"invert"}, isfinite{"isfinite"}, isin{"isin"}, isinf{"isinf"},
    isnan{"isnan"}, left_shift{"left_shift"}, log{"log"}, log10{"log10"}, log1p{"log1p"},
    log2{"log2"}, logaddexp{"logaddexp"}, matrix_transpose{"matrix_transpose"}, max{"max"},
    maximum{"maximum"}, mean{"mean"}, median{"median"}, min{"min"}, minimum{"minimum"},
    moveaxis{"moveaxis"}, multiply{"multiply"}, nan_to_num{"nan_to_num"}, nanargmax{"nanargmax"},
    nanargmin{"nanargmin"}, nancumsum{"nancumsum"}, nanmax{"nanmax"}, nanmean{"nanmean"},
    nanmedian{"nanmedian"}, nanmin{"nanmin"}, nanpercentile{"nanpercentile"}, nanprod{"nanprod"},
    nanquantile{"nanquantile"}, nanstd{"nanstd"}, nansum{"nansum"}, nanvar{"nanvar"},
    negative{"negative"}, ones_like{"ones_like"}, partition{"partition"}, percentile{"percentile"},
    power{"power"}, prod{"prod"}, quantile{"quantile"}, rad2deg{"rad2deg"}, real{"real"},
    remainder{"remainder"}, right_shift{"right_shift"}, rint{"rint"}, round{"round"},
    searchsorted{"searchsorted"}, sign{"sign"}, signbit{"signbit"}, sin{"sin"}, sinh{"sinh"},
    sort{"sort"}, sqrt{"sqrt"}, square{"square"}, squeeze{"squeeze"}, stack{"stack"}, std{"std"},
    subtract{"subtract"}, sum{"sum"}, swapaxes{"swapaxes"}, take{"take"},
    take_along_axis{"take_along_axis"}, tan{"tan"}, tanh{"tanh"}, topk{"topk"},
    transpose{"transpose"}, trunc{"trunc"}, unique{"unique"}, var{"var"}, view{"view"},
    zeros_like{"zeros_like"};
// clang-format on

namespace linalg {
inline constexpr Callable norm{"linalg.norm"};
}  // namespace linalg

}  // namespace tensift::np
