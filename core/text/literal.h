// Numbers and nested lists in Python's spelling: 42, [[1, 2], [3, 4]], (0.5, 1+2j, nan,).
// A mistake is Reason::kInvalidValue, and the message gives its position.
#pragma once

#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "core/tensor/scalar.h"
#include "core/tensor/tensor.h"

namespace tensift {

using Literal = std::variant<Scalar, Tensor>;

// A bare number is a weak Scalar. A list or a tuple is a Tensor of the dtype that np.array infers,
// which is float64 if it has no elements.
absl::StatusOr<Literal> ParseLiteral(std::string_view text);

// As np.array(text, dtype): a bare number is 0-d, and elements convert as in StoreScalar.
absl::StatusOr<Tensor> ParseTensor(std::string_view text, std::optional<DType> dtype = {});

// The same for numbers that have been read, in row-major order.
absl::StatusOr<Tensor> TensorOf(const std::vector<Scalar>& elements, Shape shape,
                                std::optional<DType> dtype = {});

}  // namespace tensift
