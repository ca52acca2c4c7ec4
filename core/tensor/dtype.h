// Element types, the table that describes them, and NumPy's rules for combining them.
//
// To add one, give it the next number in tensift.v1.Dtype and in DType. Nothing then compiles until
// it has a row in dtype.cc and a C++ type in element.h, and kDTypeCount counts it.
#pragma once

#include <array>
#include <optional>
#include <string_view>
#include <utility>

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
  kFloat8E4M3FN,
  kFloat8E5M2,
};

inline constexpr int kDTypeCount = static_cast<int>(DType::kFloat8E5M2);

inline constexpr auto kAllDTypes = []<int... kIndex>(std::integer_sequence<int, kIndex...>) {
  return std::array{DType{kIndex + 1}...};
}(std::make_integer_sequence<int, kDTypeCount>());

// In the order of promotion.
enum class Kind { kBool, kUnsigned, kSigned, kFloat, kComplex };

// How a binary float divides the bits that follow its sign.
struct FloatTraits {
  bool operator==(const FloatTraits&) const = default;

  int exponent_bits = 0;
  int fraction_bits = 0;
  // Without infinities the top exponent holds numbers, but for one NaN, whose bits are all set.
  bool has_infinity = true;
};

// What np.dtype takes for a dtype on 64-bit Linux, besides its name.
struct NumpySpellings {
  std::string_view code;     // As in a .npy file, without the byte order: "f4".
  std::string_view letters;  // Each of these stands for the code.
  std::string_view aliases;  // Other names, with spaces between them.
};

struct DTypeRow {
  std::string_view name;
  Kind kind;
  int width;
  NumpySpellings numpy;
  std::string_view safetensors_code;  // Empty for a complex dtype that the format lacks.
  FloatTraits floats = {};            // Of a float, or of each part of a complex number.
};

const DTypeRow& RowOf(DType dtype);

// NumPy's name, such as "float32".
std::string_view Name(DType dtype);
std::optional<DType> ParseDType(std::string_view name);
// The same for NumPy's and Python's other names too, such as "single" and "float".
std::optional<DType> DTypeNamed(std::string_view name);

// Bytes per element: 1, 2, 4, 8 or 16.
int Width(DType dtype);
Kind KindOf(DType dtype);
bool IsInteger(DType dtype);

// Whether NumPy itself has the dtype. The others come from ml_dtypes, and are saved as raw bytes.
bool IsNativeToNumpy(DType dtype);

// The dtype of the real and imaginary parts of a complex one.
DType PartDType(DType complex);

// The integer dtype of a width from 1 to 8.
DType UnsignedDType(int width);
DType SignedDType(int width);

// The largest finite value of a float dtype.
double LargestOf(DType dtype);

// NumPy's promote_types. bfloat16 promotes as float16 does, and the two meet in float32. As in
// ml_dtypes, a float8 absorbs integers of one byte, yields to bfloat16, and meets the other small
// floats in float32.
DType Promote(DType a, DType b);

template <class Sink>
void AbslStringify(Sink& sink, DType dtype) {
  sink.Append(Name(dtype));
}

}  // namespace tensift
