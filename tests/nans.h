// The back ends may differ in the sign and payload of a NaN that they compute.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#include "core/tensor/element.h"

namespace tensift {

template <class Bits>
void UnifyNaNs(std::span<std::byte> bytes, Bits infinity) {
  const Bits magnitude = static_cast<Bits>(~Bits{0}) >> 1;
  for (size_t at = 0; at < bytes.size(); at += sizeof(Bits)) {
    Bits bits;
    std::memcpy(&bits, &bytes[at], sizeof(Bits));
    if ((bits & magnitude) > infinity) std::memcpy(&bytes[at], &magnitude, sizeof(Bits));
  }
}

// The bytes of some elements, with one NaN in place of every other.
template <class Bytes>
Bytes WithOneNaN(Bytes elements, DType dtype) {
  using enum DType;
  const std::span<std::byte> bytes = std::as_writable_bytes(std::span(elements));
  if (dtype == kFloat16) UnifyNaNs(bytes, Float16::kInfinity);
  if (dtype == kBFloat16) UnifyNaNs(bytes, BFloat16::kInfinity);
  if (dtype == kFloat32 || dtype == kComplex64) UnifyNaNs(bytes, uint32_t{0xFF} << 23);
  if (dtype == kFloat64 || dtype == kComplex128) UnifyNaNs(bytes, uint64_t{0x7FF} << 52);
  return elements;
}

}  // namespace tensift
