// Tensors and scalars to and from their messages.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "core/tensor/scalar.h"
#include "core/tensor/tensor.h"
#include "tensift/v1/tensor.pb.h"

namespace tensift::proto {

v1::Dtype Encode(DType dtype);
// Takes an int, since a message may hold a number that the enum lacks.
absl::StatusOr<DType> DecodeDType(int dtype);

void Encode(const Scalar& scalar, v1::Scalar& message);
absl::StatusOr<Scalar> Decode(const v1::Scalar& message);

// Everything but the elements.
void EncodeHeader(const Tensor& tensor, v1::Tensor& message);

// A range of a tensor's bytes, not copied: the cord keeps the buffer alive.
absl::Cord ShareBytes(const Buffer& bytes);

// The elements into the list for their dtype, which is never packed.
void EncodeList(const Tensor& tensor, v1::Tensor& message);

// A tensor with no buffer. Checks all that the message says of it, the number of elements
// included if it carries any. A message with no dtype stands for its shape alone.
absl::StatusOr<Tensor> DecodeHeader(const v1::Tensor& message);

bool CarriesElements(const v1::Tensor& message);

// Converts the entries of the message's list, if it has one, into `tensor`: the message's header,
// with a buffer.
absl::Status DecodeList(const v1::Tensor& message, const Tensor& tensor);

}  // namespace tensift::proto
