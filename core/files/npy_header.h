// The Python dictionary that describes a .npy file's array:
//
//   {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "core/tensor/dtype.h"
#include "core/tensor/shape.h"

namespace tensift {

struct NpyHeader {
  DType dtype = DType::kBool;
  bool big_endian = false;
  bool fortran_order = false;
  Shape shape;  // Has passed CheckShape.
};

// `raw_dtype` is as in ReadOptions.
absl::StatusOr<NpyHeader> ParseNpyHeader(std::string_view text, std::optional<DType> raw_dtype);

// For little-endian, row-major elements.
std::string FormatNpyHeader(DType dtype, ShapeSpan shape);

}  // namespace tensift
