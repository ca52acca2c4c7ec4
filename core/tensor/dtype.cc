#include "core/tensor/dtype.h"

#include <algorithm>
#include <utility>

namespace tensift {
namespace {

struct DTypeRow {
  std::string_view name;
  Kind kind;
  int width;
};

constexpr std::array<DTypeRow, kAllDTypes.size()> kRows = {{
    {"bool", Kind::kBool, 1},
    {"int8", Kind::kSigned, 1},
    {"int16", Kind::kSigned, 2},
    {"int32", Kind::kSigned, 4},
    {"int64", Kind::kSigned, 8},
    {"uint8", Kind::kUnsigned, 1},
    {"uint16", Kind::kUnsigned, 2},
    {"uint32", Kind::kUnsigned, 4},
    {"uint64", Kind::kUnsigned, 8},
    {"float16", Kind::kFloat, 2},
    {"bfloat16", Kind::kFloat, 2},
    {"float32", Kind::kFloat, 4},
    {"float64", Kind::kFloat, 8},
    {"complex64", Kind::kComplex, 8},
    {"complex128", Kind::kComplex, 16},
}};

const DTypeRow& Row(DType dtype) { return kRows[static_cast<int>(dtype) - 1]; }

// The width that a dtype of `kind` needs to hold the values of `dtype`, whose kind is no higher.
int WidthAs(Kind kind, DType dtype) {
  if (KindOf(dtype) == kind || dtype == DType::kBool) return Width(dtype);
  if (kind == Kind::kComplex) return 2 * WidthAs(Kind::kFloat, dtype);
  // NumPy lets float64 stand for the 64-bit integers.
  return kind == Kind::kFloat ? std::min(2 * Width(dtype), 8) : 2 * Width(dtype);
}

}  // namespace

std::string_view Name(DType dtype) { return Row(dtype).name; }

std::optional<DType> ParseDType(std::string_view name) {
  for (DType dtype : kAllDTypes) {
    if (Name(dtype) == name) return dtype;
  }
  return std::nullopt;
}

int Width(DType dtype) { return Row(dtype).width; }

Kind KindOf(DType dtype) { return Row(dtype).kind; }

bool IsInteger(DType dtype) {
  return KindOf(dtype) == Kind::kSigned || KindOf(dtype) == Kind::kUnsigned;
}

DType PartDType(DType complex) {
  return complex == DType::kComplex64 ? DType::kFloat32 : DType::kFloat64;
}

DType Promote(DType a, DType b) {
  if (a == b) return a;
  if (std::pair(KindOf(a), Width(a)) < std::pair(KindOf(b), Width(b))) std::swap(a, b);
  if (KindOf(a) == KindOf(b) && Width(a) == Width(b)) return DType::kFloat32;  // The two halves.
  const int width = WidthAs(KindOf(a), b);
  if (width <= Width(a)) return a;
  for (DType wider : kAllDTypes) {
    if (KindOf(wider) == KindOf(a) && Width(wider) == width) return wider;
  }
  return DType::kFloat64;  // No signed integer holds a uint64.
}

}  // namespace tensift
