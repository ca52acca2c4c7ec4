#pragma once

#include <string>

#include "core/tensor/tensor.h"

namespace tensift {

// A host tensor, packed or not, as NumPy's print shows it with the default options, less the final
// newline. Past 1000 elements only the first and last three of each axis are shown.
//
//   [[ 1.5  -2.  ]
//    [ 0.25   nan]]
std::string FormatTensor(const Tensor& tensor);

}  // namespace tensift
