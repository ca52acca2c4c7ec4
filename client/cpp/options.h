// The settings of a Client, and of one call.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "core/program/resident.h"
#include "core/tensor/buffer.h"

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

// The files are PEM. Any setting turns TLS on.
struct TlsOptions {
  bool in_use() const {
    return enabled || !ca.empty() || !cert.empty() || !key.empty() || !server_name.empty();
  }

  bool enabled = false;
  std::filesystem::path
      ca;  // Who may sign the server's certificate. By default, public authorities.
  std::filesystem::path cert;  // The client's own chain, for a server that asks for one.
  std::filesystem::path key;
  std::string server_name;  // To expect in the server's certificate, if not the address's host.
};

// Sent with a call. The server logs "x-request-id" and "traceparent".
using Headers = std::map<std::string, std::string>;

struct ClientOptions {
  std::string address = std::string(kDefaultAddress);       // HOST:PORT or unix:PATH.
  std::string token;                                        // A bearer token, or empty for none.
  std::string name_space = std::string(kDefaultNamespace);  // The namespace of resident tensors.
  std::string device;  // "cpu", "cuda" or "cuda:N". Empty or "auto" lets the server pick.
  std::optional<std::chrono::milliseconds> timeout;  // For each call, transfers included.
  ProgressCallback progress;
  TlsOptions tls;
  int retries = 5;  // How often to repeat a call that failed and is safe to repeat.
  Headers headers;
};

// The call that carries a program: Execute, ExecuteStream or ExecuteBidi.
enum class Route { kUnary, kStream, kBidi };

// `device`, `timeout` and `progress` replace the client's where they are set.
struct CallOptions {
  std::string device;
  std::optional<std::chrono::milliseconds> timeout;
  ProgressCallback progress;
  // Supplies the memory of each output that has elements, once its size is known.
  Allocator* allocator = &Heap();
  // Ends the call with Reason::kCancelled, or a write with kOutcomeUnknown.
  std::stop_token stop;
  Headers headers;  // Sent before the client's.
  // By default the cheapest one that the request and its reply fit. One that is set uses no shared
  // memory.
  std::optional<Route> route;
  // Runs on the calling thread, with each failure after which the call will be repeated.
  std::function<void(const absl::Status&)> on_retry;
};

struct ExportOptions {
  std::string prefix;  // Write only the tensors whose names start with this.
  std::map<std::string, std::string, std::less<>> metadata;  // For a safetensors file's header.
};

struct ImportOptions {
  std::string prefix;              // Put before each member's name.
  bool replace = false;            // Replace the tensors whose names are taken.
  bool dry_run = false;            // Store nothing, and say what would be stored and replaced.
  std::optional<DType> raw_dtype;  // As in ReadOptions.
};

}  // namespace tensift
