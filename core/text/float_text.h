// Floats as NumPy spells them. A `dtype` here is float16, float32 or float64, and the doubles
// are values of it.
#pragma once

#include <string>
#include <vector>

#include "absl/types/span.h"
#include "core/tensor/dtype.h"

namespace tensift {

// A float on its own, in the fewest digits that identify it, with no needless point: "1", "0.1",
// "1e+16", "nan".
std::string FormatFloat(double value, DType dtype);

// The floats of one array: all in one notation, with up to eight digits after the point, and
// padded so that the points line up. `plus` puts a sign before every one.
std::vector<std::string> FormatFloats(absl::Span<const double> values, DType dtype, bool plus);

// Pads each word on the left to the length of the longest.
void AlignRight(std::vector<std::string>& words);

}  // namespace tensift
