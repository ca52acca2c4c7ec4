// Transfers between ordinary host memory and the device. CUDA copies in the background only from
// pinned memory, so they pass through pinned chunks: the host fills one while another is in flight.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <mutex>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "core/base/units.h"
#include "kernels/cuda/device.h"

namespace tensift::kernels::cuda {

inline constexpr int64_t kChunkBytes = 2 * kMiB;
inline constexpr int kChunksInFlight = 4;  // For each stream.

struct Chunk {
  // Downloaded bytes that the host has yet to take.
  struct Delivery {
    std::span<const std::byte> staged;
    std::byte* host;
  };

  Device::Pinned bytes;
  Device::Event full;  // Recorded behind the copy that fills the chunk.
  int64_t used = 0;
  std::vector<Delivery> deliveries;
};

// A device's idle chunks, since pinning is slow. Safe on any thread.
class ChunkPool {
 public:
  explicit ChunkPool(Device& device) : device_(device) {}

  absl::StatusOr<Chunk> Take();
  // No queued copy may use the chunk.
  void Return(Chunk chunk);

 private:
  Device& device_;

  std::mutex mutex_;  // Guards `idle_`.
  std::vector<Chunk> idle_;
};

// One queue's transfers. Small ones share a chunk, so the host waits only once all are full.
class Staging {
 public:
  Staging(Device& device, ChunkPool& pool, Driver::Queue queue)
      : device_(device), pool_(pool), queue_(queue) {}

  absl::Status Upload(const std::byte* host, std::byte* device, int64_t bytes);
  absl::Status Download(const std::byte* device, std::byte* host, int64_t bytes);

  // Completes the downloads and gives up the chunks. The queue must have drained.
  void Finish();

 private:
  // Room for the start of `bytes`, at the end of the last chunk.
  absl::StatusOr<std::span<std::byte>> Reserve(int64_t bytes);
  // Queues the copy to or from that room.
  absl::Status Copy(const std::byte* from, std::byte* to, int64_t bytes);
  absl::Status RetireOldest();

  Device& device_;
  ChunkPool& pool_;
  Driver::Queue queue_;
  std::deque<Chunk> chunks_;  // Oldest first. All but the last are full.
};

}  // namespace tensift::kernels::cuda
