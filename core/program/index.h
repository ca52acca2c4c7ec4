// What stands between the brackets of `x[...]`, as plain data.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

namespace tensift {

// `start:stop:step`, with Python's defaults for the parts left out.
struct Slice {
  std::optional<int64_t> start;
  std::optional<int64_t> stop;
  std::optional<int64_t> step;

  friend bool operator==(const Slice&, const Slice&) = default;
};

// `...`
struct Ellipsis {
  friend bool operator==(Ellipsis, Ellipsis) = default;
};

// `None`
struct NewAxis {
  friend bool operator==(NewAxis, NewAxis) = default;
};

// A slice of which some bound is a 0-d integer tensor.
template <class Array>
struct ComputedSlice {
  friend bool operator==(const ComputedSlice&, const ComputedSlice&) = default;

  Slice known;
  // The start, the stop and the step. One that is set takes the place of the known one.
  std::array<std::optional<Array>, 3> computed;
};

// `Array` is whatever stands for an integer or bool tensor: in a program, a value's name.
template <class Array>
using IndexItem =
    std::variant<int64_t, Slice, Ellipsis, NewAxis, bool, Array, ComputedSlice<Array>>;

template <class Array>
using Index = std::vector<IndexItem<Array>>;

// The same index with `replace(array)` for each of its arrays, which it visits in order.
template <class To, class From, class Replace>
Index<To> WithArrays(const Index<From>& index, Replace replace) {
  Index<To> result;
  const auto add = [&]<class Item>(const Item& item) {
    if constexpr (std::is_same_v<Item, From>) {
      result.emplace_back(replace(item));
    } else if constexpr (std::is_same_v<Item, ComputedSlice<From>>) {
      ComputedSlice<To> slice{item.known};
      for (size_t i = 0; i < item.computed.size(); ++i) {
        if (item.computed[i]) slice.computed[i] = replace(*item.computed[i]);
      }
      result.emplace_back(std::move(slice));
    } else {
      result.emplace_back(item);
    }
  };
  for (const IndexItem<From>& item : index) std::visit(add, item);
  return result;
}

}  // namespace tensift
