#pragma once

#include <algorithm>
#include <complex>
#include <cstdint>
#include <iterator>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

#include "core/tensor/element.h"
#include "core/tensor/tensor.h"

namespace tensift {

// The dtype whose elements are Ts: a fixed-width number, std::complex, or a type of element.h.
template <class T>
inline constexpr DType kDTypeOf = *std::ranges::find_if(kAllDTypes, [](DType dtype) {
  return VisitDType(dtype, []<class Element>(Element) { return std::is_same_v<T, Element>; });
});
template <class T>
inline constexpr DType kDTypeOf<std::complex<T>> = kDTypeOf<Complex<T>>;

// A 1-d tensor that takes over the vector's memory. Assign to its `shape` for more axes.
template <class T>
Tensor FromVector(std::vector<T> elements) {
  const auto owner = std::make_shared<std::vector<T>>(std::move(elements));
  const int64_t size = std::ssize(*owner);
  return {kDTypeOf<T>, {size}, Buffer(owner, owner->data(), size * int64_t{sizeof(T)})};
}

// A std::vector<bool> does not show its memory, so this one copies.
inline Tensor FromVector(const std::vector<bool>& elements) {
  std::vector<Bool> bytes(elements.size());
  std::ranges::transform(elements, bytes.begin(), [](bool truth) { return Bool{truth}; });
  return FromVector(std::move(bytes));
}

}  // namespace tensift
