// A tensor that a server keeps. proto/tensift/v1/resident.proto explains each field.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "core/tensor/dtype.h"
#include "core/tensor/shape.h"

namespace tensift {

inline constexpr std::string_view kDefaultNamespace = "default";
inline constexpr size_t kMaxNameBytes = 256;

struct Resident {
  std::string name;
  int64_t version = 0;
  DType dtype = DType::kBool;
  Shape shape;
  std::string device;
  int64_t size_bytes = 0;
  std::optional<std::chrono::milliseconds> ttl;
  int64_t saved_version = 0;
};

// As in Python's `start:stop`.
struct RowRange {
  friend bool operator==(const RowRange&, const RowRange&) = default;

  int64_t start = 0;
  int64_t stop = 0;
};

// By the name of the tensor.
using VersionMap = std::map<std::string, int64_t, std::less<>>;

}  // namespace tensift
