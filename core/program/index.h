// What stands between the brackets of `x[...]`, as plain data.
#pragma once

#include <cstdint>
#include <optional>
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

// `Array` is whatever stands for an integer or bool tensor: in a program, a value's name.
template <class Array>
using IndexItem = std::variant<int64_t, Slice, Ellipsis, NewAxis, bool, Array>;

template <class Array>
using Index = std::vector<IndexItem<Array>>;

}  // namespace tensift
