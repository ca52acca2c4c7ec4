#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "absl/status/status.h"

namespace tensift::store {

// The bytes of one tensor, wherever they lie: in host memory, on a GPU or in a file.
class Canvas {
 public:
  virtual ~Canvas() = default;

  // Their address, if they are in host memory.
  virtual std::byte* memory() { return nullptr; }

  // These two move at least one byte.
  virtual absl::Status Read(int64_t offset, void* out, int64_t bytes) = 0;
  virtual absl::Status Write(int64_t offset, std::string_view bytes) = 0;
};

class HostCanvas : public Canvas {
 public:
  explicit HostCanvas(void* memory) : memory_(static_cast<std::byte*>(memory)) {}

  std::byte* memory() override { return memory_; }

  absl::Status Read(int64_t offset, void* out, int64_t bytes) override {
    std::memcpy(out, memory_ + offset, bytes);
    return absl::OkStatus();
  }
  absl::Status Write(int64_t offset, std::string_view bytes) override {
    std::memcpy(memory_ + offset, bytes.data(), bytes.size());
    return absl::OkStatus();
  }

 private:
  std::byte* const memory_;
};

}  // namespace tensift::store
