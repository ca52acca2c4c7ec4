// The back ends may differ in the sign and payload of a NaN that they compute.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#include "core/tensor/element.h"

namespace tensift {

// `largest` is the greatest magnitude that is no NaN.
template <class Bits>
void UnifyNaNs(std::span<std::byte> bytes, Bits largest) {
  const Bits magnitude = static_cast<Bits>(~Bits{0}) >> 1;
  for (size_t at = 0; at < bytes.size(); at += sizeof(Bits)) {
    Bits bits;
    std::memcpy(&bits, &bytes[at], sizeof(Bits));
    if ((bits & magnitude) > largest) std::memcpy(&bytes[at], &magnitude, sizeof(Bits));
  }
}

// The bytes of some elements, with one NaN in place of every other.
template <class Bytes>
Bytes WithOneNaN(Bytes elements, DType dtype) {
  using enum DType;
  const std::span<std::byte> bytes = std::as_writable_bytes(std::span(elements));
  if (dtype == kFloat16) UnifyNaNs(bytes, uint16_t{Float16::kOverflow});
  if (dtype == kBFloat16) UnifyNaNs(bytes, uint16_t{BFloat16::kOverflow});
  if (dtype == kFloat8E5M2) UnifyNaNs(bytes, uint8_t{Float8E5M2::kOverflow});
  if (dtype == kFloat8E4M3FN) UnifyNaNs(bytes, uint8_t{Float8E4M3FN::kOverflow - 1});
  if (dtype == kFloat32 || dtype == kComplex64) UnifyNaNs(bytes, uint32_t{0xFF} << 23);
  if (dtype == kFloat64 || dtype == kComplex128) UnifyNaNs(bytes, uint64_t{0x7FF} << 52);
  return elements;
}

}  // namespace tensift
