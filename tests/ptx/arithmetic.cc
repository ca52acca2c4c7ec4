// The instructions that make one register from others. Each is a function of one lane's values.
#include <algorithm>
#include <bit>
#include <cfenv>
#include <cmath>
#include <initializer_list>
#include <limits>
#include <string>
#include <type_traits>
#include <utility>

#include "absl/strings/str_cat.h"
#include "tests/ptx/opcodes.h"
#include "tests/ptx/warp.h"

namespace tensift::ptx {
namespace {

template <class T>
constexpr unsigned kBitsOf = 8 * sizeof(T);
template <class Float>
using BitsFor = std::conditional_t<sizeof(Float) == 4, uint32_t, uint64_t>;

// PTX's name for a type, such as ".s32".
template <class T>
std::string Suffix() {
  return absl::StrCat(std::is_floating_point_v<T> ? ".f"
                      : std::is_signed_v<T>       ? ".s"
                                                  : ".u",
                      kBitsOf<T>);
}

template <class T>
T Decode(uint64_t bits) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::bit_cast<T>(static_cast<BitsFor<T>>(bits));
  } else {
    return std::is_same_v<T, bool> ? bits & 1 : static_cast<T>(bits);
  }
}

// A computed NaN loses its sign and its payload, as it may on a GPU.
template <class T>
uint64_t Encode(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::isnan(value) ? ~BitsFor<T>{0} >> 1 : std::bit_cast<BitsFor<T>>(value);
  } else {
    return value;
  }
}

// Computes every lane, so a function must be defined for any bits.
template <class Function, class... Inputs>
void Compute(Warp& warp, const Instruction& instruction, Lanes lanes) {
  [&]<size_t... i>(std::index_sequence<i...>) {
    const Register* const inputs[] = {&warp.Read(instruction.operands[1 + i])...};
    Register out;
    for (int lane = 0; lane < kWarpLanes; ++lane) {
      out[lane] = Encode(Function()(Decode<Inputs>((*inputs[i])[lane])...));
    }
    warp.Write(instruction.operands[0], out, lanes);
  }(std::index_sequence_for<Inputs...>());
}

// mov whole, {low, high}
template <class Half>
constexpr auto kJoin = [](Half low, uint64_t high) { return high << kBitsOf<Half> | low; };

// mov {low, high}, whole
template <class Half>
void Split(Warp& warp, const Instruction& move, Lanes lanes) {
  Register halves = warp.Read(move.operands[2]);
  warp.Write(move.operands[0], halves, lanes);
  for (uint64_t& half : halves) half >>= kBitsOf<Half>;
  warp.Write(move.operands[1], halves, lanes);
}

uint64_t ShiftLeft(uint64_t bits, uint32_t by) { return by < 64 ? bits << by : 0; }

// The 32-bit sums that take or leave a carry. `terms` gives what the operands add up to.
template <bool kTakes, bool kLeaves, auto terms>
void Carry(Warp& warp, const Instruction& sum, Lanes lanes) {
  ForEachLane(lanes, [&](int lane) {
    const auto input = [&](int i) { return Decode<uint32_t>(warp.Read(sum.operands[i])[lane]); };
    uint64_t& carry = warp.registers[kCarry][lane];
    const uint64_t total =
        terms(input(1), input(2), input(sum.operands.size() - 1), kTakes ? carry : 0);
    warp.registers[sum.operands[0]][lane] = total;
    if (kLeaves) carry = total >> 32 & 1;
  });
}

template <int kMode>
float FusedAndRounded(float a, float b, float c) {
  std::fesetround(kMode);
  const volatile float unknown = a;
  const volatile float result = std::fma(unknown, b, c);
  std::fesetround(FE_TONEAREST);
  return result;
}

template <class Integer, class Float>
Integer Saturated(Float whole) {
  using Limits = std::numeric_limits<Integer>;
  if (std::isnan(whole)) return sizeof(Float) + sizeof(Integer) > 8 ? Limits::min() : 0;
  if (whole >= -static_cast<Float>(Limits::min())) return Limits::max();
  return static_cast<Integer>(std::max<Float>(whole, Limits::min()));
}

template <class T>
T Flushed(T a) {
  return std::fpclassify(a) == FP_SUBNORMAL ? std::copysign(T{0}, a) : a;
}

// The approximations of doubles read and write only the upper half.
double UpperHalf(double a) { return Flushed(Decode<double>(Encode(a) >> 32 << 32)); }

class Definitions {
 public:
  explicit Definitions(Opcodes& opcodes) : opcodes_(opcodes) {}

  // The low bits of these results depend on the operands' low bits alone, whatever their type.
  void AnyWidth() {
    using Bits = uint64_t;
    for (const std::string type : {".pred", ".b16", ".b32", ".b64"}) {
      Add("and" + type, [](Bits a, Bits b) { return a & b; });
      Add("or" + type, [](Bits a, Bits b) { return a | b; });
      Add("xor" + type, [](Bits a, Bits b) { return a ^ b; });
      Add("not" + type, [](Bits a) { return ~a; });
    }
    for (const std::string type : {".b16", ".b32", ".b64"}) {
      Add("shl" + type, [](Bits a, uint32_t by) { return ShiftLeft(a, by); });
      Add("bfi" + type, [](Bits field, Bits into, uint8_t at, uint8_t length) {
        const Bits mask = ShiftLeft(ShiftLeft(1, length) - 1, at);
        return (into & ~mask) | (ShiftLeft(field, at) & mask);
      });
    }
    for (const std::string type : {".s16", ".s32", ".s64", ".u16", ".u32", ".u64"}) {
      Add("add" + type, [](Bits a, Bits b) { return a + b; });
      Add("sub" + type, [](Bits a, Bits b) { return a - b; });
      Add("neg" + type, [](Bits a) { return 0 - a; });
      Add("mul.lo" + type, [](Bits a, Bits b) { return a * b; });
      Add("mad.lo" + type, [](Bits a, Bits b, Bits c) { return a * b + c; });
    }
    constexpr auto kSame = [](Bits a) { return a; };
    for (const std::string type : {".pred", ".b16", ".b32", ".b64", ".s16", ".s32", ".s64", ".u16",
                                   ".u32", ".u64", ".f32", ".f64"}) {
      Add("mov" + type, kSame);
      Add("selp" + type, [](Bits a, Bits b, bool first) { return first ? a : b; });
    }
    Add("cvta.to.global.u64", kSame);
    opcodes_["mov.b32 _,{_,_}"] = {Compute<decltype(kJoin<uint16_t>), uint16_t, Bits>};
    opcodes_["mov.b64 _,{_,_}"] = {Compute<decltype(kJoin<uint32_t>), uint32_t, Bits>};
    opcodes_["mov.b32 {_,_},_"] = {Split<uint16_t>};
    opcodes_["mov.b64 {_,_},_"] = {Split<uint32_t>};
  }

  void BitsAndBytes() {
    Add("popc.b32", [](uint32_t a) { return std::popcount(a); });
    Add("popc.b64", [](uint64_t a) { return std::popcount(a); });
    Add("clz.b32", [](uint32_t a) { return std::countl_zero(a); });
    Add("clz.b64", [](uint64_t a) { return std::countl_zero(a); });
    Add("brev.b32", [](uint32_t a) {
      uint32_t reversed = 0;
      for (int i = 0; i < 32; ++i) reversed |= (a >> i & 1) << (31 - i);
      return reversed;
    });
    // Each nibble of `picks` names one of the eight bytes, or with its top bit that byte's sign.
    Add("prmt.b32", [](uint32_t low, uint64_t high, uint32_t picks) {
      uint32_t picked = 0;
      for (int i = 0; i < 4; ++i, picks >>= 4) {
        const auto byte = static_cast<int8_t>((high << 32 | low) >> 8 * (picks & 7));
        picked |= uint32_t{static_cast<uint8_t>(picks & 8 ? byte >> 7 : byte)} << 8 * i;
      }
      return picked;
    });
  }

  template <class T>
  void Integer() {
    using Wide = std::conditional_t<std::is_signed_v<T>, __int128_t, __uint128_t>;
    const std::string type = Suffix<T>();
    Comparisons<T>();
    Add("min" + type, [](T a, T b) { return std::min(a, b); });
    Add("max" + type, [](T a, T b) { return std::max(a, b); });
    if constexpr (std::is_signed_v<T>) {
      Add("abs" + type, [](T a) { return a < 0 ? 0 - Encode(a) : Encode(a); });
    }
    Add("mul.hi" + type, [](T a, T b) { return static_cast<T>(Wide{a} * b >> kBitsOf<T>); });
    Add("mul.wide" + type, [](T a, T b) { return Encode(a) * Encode(b); });
    Add("mad.wide" + type, [](T a, T b, uint64_t c) { return Encode(a) * Encode(b) + c; });
    Add("div" + type, [](T a, T b) { return static_cast<T>(b == 0 ? -1 : Wide{a} / b); }).divides =
        true;
    Add("rem" + type, [](T a, T b) { return static_cast<T>(b == 0 ? -1 : Wide{a} % b); }).divides =
        true;
    const Meaning shift = Add("shr" + type, [](T a, uint32_t by) {
      return static_cast<T>(by < kBitsOf<T> ? a >> by : a >> (kBitsOf<T> - 1) >> 1);
    });
    if (std::is_unsigned_v<T>) {
      const std::string untyped = absl::StrCat(".b", kBitsOf<T>, " _,_,_");
      opcodes_["shr" + untyped] = shift;
      for (const std::string test : {"setp.eq", "setp.ne"}) {
        const Meaning same = opcodes_[absl::StrCat(test, type, " _,_,_")];
        opcodes_[test + untyped] = same;
      }
    }
    IntegerConversions<T, int16_t, int32_t, int64_t, uint16_t, uint32_t, uint64_t>();
    Add("cvt.rn.f32" + type, [](T a) { return static_cast<float>(a); });
    Add("cvt.rn.f64" + type, [](T a) { return static_cast<double>(a); });
  }

  template <class From, class... To>
  void IntegerConversions() {
    (Add("cvt" + Suffix<To>() + Suffix<From>(), [](From a) { return static_cast<To>(a); }), ...);
  }

  template <class T>
  void Float() {
    const std::string type = Suffix<T>();
    Comparisons<T>();
    Add("setp.neu" + type, [](T a, T b) { return a != b; });
    Add("setp.ltu" + type, [](T a, T b) { return !(a >= b); });
    Add("setp.leu" + type, [](T a, T b) { return !(a > b); });
    Add("setp.gtu" + type, [](T a, T b) { return !(a <= b); });
    Add("setp.geu" + type, [](T a, T b) { return !(a < b); });
    Add("setp.nan" + type, [](T a, T b) { return std::isunordered(a, b); });
    Add("setp.num" + type, [](T a, T b) { return !std::isunordered(a, b); });
    // Without `.rn`, ptxas may fuse a product with a sum, so those forms stay unknown.
    Add("add.rn" + type, [](T a, T b) { return a + b; });
    Add("sub.rn" + type, [](T a, T b) { return a - b; });
    Add("mul.rn" + type, [](T a, T b) { return a * b; });
    Add("div.rn" + type, [](T a, T b) { return a / b; });
    Add("sqrt.rn" + type, [](T a) { return std::sqrt(a); });
    Add("neg" + type, [](T a) { return -a; });
    Add("abs" + type, [](T a) { return std::abs(a); });
    Add("fma.rn" + type, [](T a, T b, T c) { return std::fma(a, b, c); });
    Add("rcp.rn" + type, [](T a) { return 1 / a; });
    Add("min" + type, [](T a, T b) { return std::fmin(a, b); });
    Add("copysign" + type, [](T sign, T a) { return std::copysign(a, sign); });
    Add("cvt.rmi" + type + type, [](T a) { return std::floor(a); });
    Add("cvt.rpi" + type + type, [](T a) { return std::ceil(a); });
    Add("cvt.rzi" + type + type, [](T a) { return std::trunc(a); });
    Add("cvt.rni" + type + type, [](T a) { return std::rint(a); });
    Add("cvt.rzi.s64" + type, [](T a) { return Saturated<int64_t>(a); });
    Add("cvt.rzi.s32" + type, [](T a) { return Saturated<int32_t>(a); });
    Add("cvt.rni.s32" + type, [](T a) { return Saturated<int32_t>(std::rint(a)); });
    Add("cvt.f64.f32", [](float a) { return static_cast<double>(a); });
    Add("cvt.rn.f32.f64", [](double a) { return static_cast<float>(a); });
  }

  // What only CUDA's exp, log and their relatives use. A GPU's approximations are a little worse.
  void ForTheMathLibrary() {
    Add("fma.rm.f32",
        [](float a, float b, float c) { return FusedAndRounded<FE_DOWNWARD>(a, b, c); });
    Add("fma.rz.f32",
        [](float a, float b, float c) { return FusedAndRounded<FE_TOWARDZERO>(a, b, c); });
    Add("add.rz.f32", [](float a, float b) { return FusedAndRounded<FE_TOWARDZERO>(a, 1, b); });
    Add("cvt.sat.f32.f32", [](float a) { return a > 0 ? std::min(a, 1.0F) : 0; });
    Add("div.approx.f32", [](float a, float b) { return a / b; });
    Add("ex2.approx.f32", [](float a) { return std::exp2(a); });
    Add("lg2.approx.f32", [](float a) { return std::log2(a); });
    Add("div.approx.ftz.f32", [](float a, float b) { return Flushed(Flushed(a) / Flushed(b)); });
    Add("ex2.approx.ftz.f32", [](float a) { return Flushed(std::exp2(a)); });
    Add("lg2.approx.ftz.f32", [](float a) { return std::log2(Flushed(a)); });
    Add("rcp.approx.ftz.f32", [](float a) { return Flushed(1 / Flushed(a)); });
    Add("rsqrt.approx.ftz.f32", [](float a) { return 1 / std::sqrt(Flushed(a)); });
    Add("rcp.approx.ftz.f64", [](double a) { return UpperHalf(1 / UpperHalf(a)); });
    Add("rsqrt.approx.ftz.f64", [](double a) { return UpperHalf(1 / std::sqrt(UpperHalf(a))); });

    using Wide = uint64_t;
    Carrying<[](Wide a, Wide b, Wide, Wide carry) { return a + b + carry; }>("add", "", 2);
    Carrying<[](Wide a, Wide b, Wide, Wide borrow) { return a - b - borrow; }>("sub", "", 2);
    Carrying<[](Wide a, Wide b, Wide c, Wide carry) { return (a * b & ~0U) + c + carry; }>(
        "mad", ".lo", 3);
    Carrying<[](Wide a, Wide b, Wide c, Wide carry) { return (a * b >> 32) + c + carry; }>(
        "mad", ".hi", 3);
  }

 private:
  template <auto terms>
  void Carrying(const std::string& name, const std::string& half, int inputs) {
    Add(name + half + ".cc.u32", inputs, {Carry<false, true, terms>});
    Add(name + "c" + half + ".cc.u32", inputs, {Carry<true, true, terms>});
    Add(name + "c" + half + ".u32", inputs, {Carry<true, false, terms>});
  }

  // Each is false if an operand is a NaN.
  template <class T>
  void Comparisons() {
    const std::string type = Suffix<T>();
    Add("setp.eq" + type, [](T a, T b) { return a == b; });
    Add("setp.ne" + type, [](T a, T b) { return a < b || a > b; });
    Add("setp.lt" + type, [](T a, T b) { return a < b; });
    Add("setp.le" + type, [](T a, T b) { return a <= b; });
    Add("setp.gt" + type, [](T a, T b) { return a > b; });
    Add("setp.ge" + type, [](T a, T b) { return a >= b; });
  }

  template <class Function>
  Meaning& Add(const std::string& opcode, Function /*function*/) {
    return [&]<class Result, class... Inputs>(Result (Function::*)(Inputs...) const) -> Meaning& {
      return Add(opcode, sizeof...(Inputs), {Compute<Function, Inputs...>});
    }(&Function::operator());
  }

  [[gnu::noinline]] Meaning& Add(const std::string& opcode, int inputs, Meaning meaning) {
    std::string key = opcode + " _";
    while (inputs-- > 0) key += ",_";
    return opcodes_[key] = meaning;
  }

  Opcodes& opcodes_;
};

}  // namespace

void DefineArithmetic(Opcodes& opcodes) {
  Definitions define(opcodes);
  define.AnyWidth();
  define.BitsAndBytes();
  define.Integer<int16_t>();
  define.Integer<int32_t>();
  define.Integer<int64_t>();
  define.Integer<uint16_t>();
  define.Integer<uint32_t>();
  define.Integer<uint64_t>();
  define.IntegerConversions<int8_t, int16_t, int32_t, int64_t>();
  define.IntegerConversions<uint8_t, uint16_t, uint32_t, uint64_t>();
  define.Float<float>();
  define.Float<double>();
  define.ForTheMathLibrary();
}

}  // namespace tensift::ptx
