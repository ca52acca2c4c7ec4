// The settings of a Client, and of one call.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "tensor/buffer.h"
#include "tensor/resident.h"

namespace tensift {

inline constexpr std::string_view kDefaultAddress = "127.0.0.1:50051";

// How far a streamed transfer has come, in bytes on the wire.
struct Progress {
  enum class Direction { kUpload, kDownload };

  Direction direction = Direction::kUpload;
  int64_t bytes = 0;
  int64_t total_bytes = 0;
};

// Runs on the calling thread, after each chunk.
using ProgressCallback = std::function<void(const Progress&)>;

struct ClientOptions {
  std::string address = std::string(kDefaultAddress);  // HOST:PORT or unix:PATH.
  std::string token;                                   // A bearer token, or empty for none.
  std::string space = std::string(kDefaultNamespace);  // The namespace of resident tensors.
  std::string device;  // "cpu", "cuda" or "cuda:N". Empty or "auto" lets the server pick.
  std::optional<std::chrono::milliseconds> timeout;  // For each call, transfers included.
  ProgressCallback progress;
};

// `device`, `timeout` and `progress` replace the client's where they are set.
struct CallOptions {
  std::string device;
  std::optional<std::chrono::milliseconds> timeout;
  ProgressCallback progress;
  // Supplies the memory of each output that has elements, once its size is known.
  Allocator* allocator = &Heap();
  // Ends the call with Reason::kCancelled.
  std::stop_token stop;
};

}  // namespace tensift
