// Element types, and NumPy's rules for combining them.
#pragma once

#include <array>
#include <optional>
#include <string_view>

namespace tensift {

// Numbered as tensift.v1.Dtype is.
enum class DType {
  kBool = 1,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUInt8,
  kUInt16,
  kUInt32,
  kUInt64,
  kFloat16,
  kBFloat16,
  kFloat32,
  kFloat64,
  kComplex64,
  kComplex128,
};

inline constexpr std::array kAllDTypes = {
    DType::kBool,     DType::kInt8,    DType::kInt16,   DType::kInt32,     DType::kInt64,
    DType::kUInt8,    DType::kUInt16,  DType::kUInt32,  DType::kUInt64,    DType::kFloat16,
    DType::kBFloat16, DType::kFloat32, DType::kFloat64, DType::kComplex64, DType::kComplex128,
};

// In the order of promotion.
enum class Kind { kBool, kUnsigned, kSigned, kFloat, kComplex };

// NumPy's name, such as "float32".
std::string_view Name(DType dtype);
std::optional<DType> ParseDType(std::string_view name);

// Bytes per element: 1, 2, 4, 8 or 16.
int Width(DType dtype);
Kind KindOf(DType dtype);
bool IsInteger(DType dtype);

// The dtype of the real and imaginary parts of a complex one.
DType PartDType(DType complex);

// NumPy's promote_types. bfloat16 promotes as float16 does, and the two meet in float32.
DType Promote(DType a, DType b);

template <class Sink>
void AbslStringify(Sink& sink, DType dtype) {
  sink.Append(Name(dtype));
}

}  // namespace tensift
