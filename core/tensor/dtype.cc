#include "core/tensor/dtype.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_split.h"

namespace tensift {
namespace {

// The table. It is a switch so that the compiler finds a dtype that has no row.
constexpr std::optional<DTypeRow> FindRow(DType dtype) {
  using Row = DTypeRow;
  switch (dtype) {
    case DType::kBool:
      return Row{"bool", Kind::kBool, 1, {"b1", "?", "bool_"}, "BOOL"};
    case DType::kInt8:
      return Row{"int8", Kind::kSigned, 1, {"i1", "b", "byte"}, "I8"};
    case DType::kInt16:
      return Row{"int16", Kind::kSigned, 2, {"i2", "h", "short"}, "I16"};
    case DType::kInt32:
      return Row{"int32", Kind::kSigned, 4, {"i4", "i", "intc"}, "I32"};
    case DType::kInt64:
      return Row{"int64", Kind::kSigned, 8, {"i8", "lnpq", "int int_ intp long longlong"}, "I64"};
    case DType::kUInt8:
      return Row{"uint8", Kind::kUnsigned, 1, {"u1", "B", "ubyte"}, "U8"};
    case DType::kUInt16:
      return Row{"uint16", Kind::kUnsigned, 2, {"u2", "H", "ushort"}, "U16"};
    case DType::kUInt32:
      return Row{"uint32", Kind::kUnsigned, 4, {"u4", "I", "uintc"}, "U32"};
    case DType::kUInt64:
      return Row{"uint64", Kind::kUnsigned, 8, {"u8", "LNPQ", "uint uintp ulong ulonglong"}, "U64"};
    case DType::kFloat16:
      return Row{"float16", Kind::kFloat, 2, {"f2", "e", "half"}, "F16", {5, 10}};
    case DType::kBFloat16:
      return Row{"bfloat16", Kind::kFloat, 2, {"V2"}, "BF16", {8, 7}};
    case DType::kFloat32:
      return Row{"float32", Kind::kFloat, 4, {"f4", "f", "single"}, "F32", {8, 23}};
    case DType::kFloat64:
      return Row{"float64", Kind::kFloat, 8, {"f8", "d", "double float"}, "F64", {11, 52}};
    case DType::kComplex64:
      return Row{"complex64", Kind::kComplex, 8, {"c8", "F", "csingle"}, "C64", {8, 23}};
    case DType::kComplex128:
      return Row{"complex128", Kind::kComplex, 16, {"c16", "D", "cdouble complex"}, "", {11, 52}};
    case DType::kFloat8E4M3FN:
      return Row{"float8_e4m3fn", Kind::kFloat, 1, {"V1"}, "F8_E4M3", {4, 3, false}};
    case DType::kFloat8E5M2:
      return Row{"float8_e5m2", Kind::kFloat, 1, {"V1"}, "F8_E5M2", {5, 2}};
  }
  return std::nullopt;
}

static_assert(!FindRow(DType{kDTypeCount + 1}), "kDTypeCount must count the last dtype");

constexpr auto kRows = [] {
  std::array<DTypeRow, kDTypeCount> rows{};
  std::ranges::transform(kAllDTypes, rows.begin(), [](DType d) { return FindRow(d).value(); });
  return rows;
}();

// The width that a dtype of `kind` needs to hold the values of `dtype`, whose kind is no higher.
int WidthAs(Kind kind, DType dtype) {
  if (KindOf(dtype) == kind || dtype == DType::kBool) return Width(dtype);
  if (kind == Kind::kComplex) return 2 * WidthAs(Kind::kFloat, dtype);
  // NumPy lets float64 stand for the 64-bit integers.
  return kind == Kind::kFloat ? std::min(2 * Width(dtype), 8) : 2 * Width(dtype);
}

std::optional<DType> Find(Kind kind, int width) {
  for (DType dtype : kAllDTypes) {
    if (KindOf(dtype) == kind && Width(dtype) == width) return dtype;
  }
  return std::nullopt;
}

}  // namespace

const DTypeRow& RowOf(DType dtype) { return kRows[static_cast<int>(dtype) - 1]; }

std::string_view Name(DType dtype) { return RowOf(dtype).name; }

std::optional<DType> ParseDType(std::string_view name) {
  for (DType dtype : kAllDTypes) {
    if (Name(dtype) == name) return dtype;
  }
  return std::nullopt;
}

std::optional<DType> DTypeNamed(std::string_view name) {
  for (DType dtype : kAllDTypes) {
    const std::string_view aliases = RowOf(dtype).numpy.aliases;
    for (const std::string_view alias : absl::StrSplit(aliases, ' ', absl::SkipEmpty())) {
      if (alias == name) return dtype;
    }
  }
  return ParseDType(name);
}

int Width(DType dtype) { return RowOf(dtype).width; }

Kind KindOf(DType dtype) { return RowOf(dtype).kind; }

bool IsInteger(DType dtype) {
  return KindOf(dtype) == Kind::kSigned || KindOf(dtype) == Kind::kUnsigned;
}

bool IsNativeToNumpy(DType dtype) { return !RowOf(dtype).numpy.code.starts_with('V'); }

DType PartDType(DType complex) {
  for (DType part : kAllDTypes) {
    if (KindOf(part) == Kind::kFloat && RowOf(part).floats == RowOf(complex).floats) return part;
  }
  return DType::kFloat64;  // Only for what is not complex.
}

DType UnsignedDType(int width) { return *Find(Kind::kUnsigned, width); }
DType SignedDType(int width) { return *Find(Kind::kSigned, width); }

double LargestOf(DType dtype) {
  const auto [exponent_bits, fraction_bits, has_infinity] = RowOf(dtype).floats;
  const int below_two = has_infinity ? 1 : 2;  // In last places.
  return std::ldexp(2 - std::ldexp(below_two, -fraction_bits),
                    (1 << (exponent_bits - 1)) - (has_infinity ? 1 : 0));
}

DType Promote(DType a, DType b) {
  if (a == b) return a;
  if (std::pair(KindOf(a), Width(a)) < std::pair(KindOf(b), Width(b))) std::swap(a, b);
  if (KindOf(b) == Kind::kFloat && Width(a) <= 2) {
    return a == DType::kBFloat16 && Width(b) == 1 ? a : DType::kFloat32;
  }
  const int width = WidthAs(KindOf(a), b);
  if (width <= Width(a) || (KindOf(a) == Kind::kFloat && Width(b) == 1)) return a;
  return Find(KindOf(a), width).value_or(DType::kFloat64);  // No signed integer holds a uint64.
}

}  // namespace tensift
