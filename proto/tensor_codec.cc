#include "proto/tensor_codec.h"

#include <bit>
#include <complex>
#include <iterator>
#include <string_view>

#include "core/base/error.h"
#include "core/base/overloaded.h"

namespace tensift::proto {
namespace {

static_assert(std::endian::native == std::endian::little, "the wire format is memory's own");
static_assert(v1::Dtype_MAX == kDTypeCount, "see core/tensor/dtype.h");

int64_t ListEntries(const v1::Tensor& message) {
  return message.bools_size() + message.ints_size() + message.uints_size() + message.floats_size();
}

bool HoldsPairs(const v1::Tensor& message, DType dtype) {
  return KindOf(dtype) == Kind::kComplex && !message.floats().empty();
}

Scalar ListElement(const v1::Tensor& message, DType dtype, int i) {
  if (!message.bools().empty()) return message.bools(i);
  if (!message.ints().empty()) return message.ints(i);
  if (!message.uints().empty()) return message.uints(i);
  if (HoldsPairs(message, dtype))
    return std::complex(message.floats(2 * i), message.floats(2 * i + 1));
  return message.floats(i);
}

absl::Status CheckElementCount(const v1::Tensor& message, const Tensor& tensor) {
  const int spellings = !message.data().empty() + !message.bools().empty() +
                        !message.ints().empty() + !message.uints().empty() +
                        !message.floats().empty();
  if (spellings > 1) {
    return Error(Reason::kInvalidTensor,
                 "give the elements in only one of data, bools, ints, uints and floats");
  }
  if (spellings > 0 && message.has_shared_offset()) {
    return Error(Reason::kInvalidTensor, "it has both elements and a shared_offset");
  }
  if (!message.data().empty() && std::ssize(message.data()) != tensor.byte_size()) {
    return Error(Reason::kInvalidTensor, tensor.bit_packed ? "bit-packed " : "", Describe(tensor),
                 " takes ", tensor.byte_size(), " bytes, but data has ", message.data().size());
  }
  if (ListEntries(message) == 0) return absl::OkStatus();
  if (tensor.bit_packed) return Error(Reason::kInvalidTensor, "a list cannot be bit_packed");
  const bool pairs = HoldsPairs(message, tensor.dtype);
  if (const int64_t entries = tensor.size() * (pairs ? 2 : 1); ListEntries(message) != entries) {
    return Error(Reason::kInvalidTensor, Describe(tensor), " takes ", entries, " list entries",
                 pairs ? " (two for each element)" : "", ", but the list has ",
                 ListEntries(message));
  }
  return absl::OkStatus();
}

}  // namespace

v1::Dtype Encode(DType dtype) { return static_cast<v1::Dtype>(dtype); }

absl::StatusOr<DType> DecodeDType(int dtype) {
  if (dtype == v1::DTYPE_UNSPECIFIED) return Error(Reason::kWrongDtype, "the dtype is not set");
  if (!v1::Dtype_IsValid(dtype)) return Error(Reason::kWrongDtype, "there is no dtype ", dtype);
  return static_cast<DType>(dtype);
}

void Encode(const Scalar& scalar, v1::Scalar& message) {
  std::visit(Overloaded{
                 [&](bool value) { message.set_bool_value(value); },
                 [&](int64_t value) { message.set_int_value(value); },
                 [&](uint64_t value) { message.set_uint_value(value); },
                 [&](double value) { message.set_float_value(value); },
                 [&](std::complex<double> value) {
                   message.mutable_complex_value()->set_real(value.real());
                   message.mutable_complex_value()->set_imag(value.imag());
                 },
             },
             scalar);
}

absl::StatusOr<Scalar> Decode(const v1::Scalar& message) {
  switch (message.kind_case()) {
    case v1::Scalar::kBoolValue:
      return message.bool_value();
    case v1::Scalar::kIntValue:
      return message.int_value();
    case v1::Scalar::kUintValue:
      return message.uint_value();
    case v1::Scalar::kFloatValue:
      return message.float_value();
    case v1::Scalar::kComplexValue:
      return std::complex(message.complex_value().real(), message.complex_value().imag());
    case v1::Scalar::KIND_NOT_SET:
      break;
  }
  return Error(Reason::kInvalidProgram, "the scalar has no value");
}

void EncodeHeader(const Tensor& tensor, v1::Tensor& message) {
  message.set_dtype(Encode(tensor.dtype));
  message.mutable_shape()->Assign(tensor.shape.begin(), tensor.shape.end());
  message.set_bit_packed(tensor.bit_packed);
}

absl::Cord ShareBytes(const Buffer& bytes) {
  // gRPC may hold a cord after its call has ended, so only the releaser may let the buffer go.
  return absl::MakeCordFromExternal(std::string_view(bytes.data<char>(), bytes.size()), [bytes] {});
}

void EncodeList(const Tensor& tensor, v1::Tensor& message) {
  const Overloaded append{
      [&](bool value) { message.add_bools(value); },
      [&](int64_t value) { message.add_ints(value); },
      [&](uint64_t value) { message.add_uints(value); },
      [&](double value) { message.add_floats(value); },
      [&](std::complex<double> value) {
        message.add_floats(value.real());
        message.add_floats(value.imag());
      },
  };
  message.set_bit_packed(false);
  for (int64_t i = 0, size = tensor.size(); i < size; ++i) std::visit(append, ElementAt(tensor, i));
}

absl::StatusOr<Tensor> DecodeHeader(const v1::Tensor& message) {
  RETURN_IF_ERROR(CheckShape(message.shape()));
  Tensor tensor{.shape = {message.shape().begin(), message.shape().end()}};
  if (message.dtype() == v1::DTYPE_UNSPECIFIED && !CarriesElements(message)) return tensor;

  ASSIGN_OR_RETURN(tensor.dtype, DecodeDType(message.dtype()));
  tensor.bit_packed = message.bit_packed();
  if (tensor.bit_packed && tensor.dtype != DType::kBool) {
    return Error(Reason::kInvalidTensor, "only bool can be bit_packed, not ", tensor.dtype);
  }
  RETURN_IF_ERROR(CheckElementCount(message, tensor));
  return tensor;
}

bool CarriesElements(const v1::Tensor& message) {
  return !message.data().empty() || ListEntries(message) > 0 || message.has_shared_offset();
}

absl::Status DecodeList(const v1::Tensor& message, const Tensor& tensor) {
  const int64_t size = ListEntries(message) > 0 ? tensor.size() : 0;
  for (int i = 0; i < size; ++i) {
    const absl::Status stored = StoreScalar(ListElement(message, tensor.dtype, i), tensor.dtype,
                                            tensor.buffer.data(int64_t{i} * Width(tensor.dtype)));
    if (!stored.ok()) return Within(absl::StrCat("element ", i), stored);
  }
  return absl::OkStatus();
}

}  // namespace tensift::proto
