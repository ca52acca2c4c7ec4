#include "kernels/cuda/staging.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/base/error.h"
#include "core/tensor/shape.h"

namespace tensift::kernels::cuda {
namespace {

// Keeps every copy as well aligned as CUDA's own allocations are.
constexpr int64_t kAlignment = 256;

}  // namespace

absl::StatusOr<Chunk> ChunkPool::Take() {
  if (const std::lock_guard lock(mutex_); !idle_.empty()) {
    Chunk chunk = std::move(idle_.back());
    idle_.pop_back();
    return chunk;
  }
  ASSIGN_OR_RETURN(Device::Pinned bytes, device_.AllocatePinned(kChunkBytes));
  ASSIGN_OR_RETURN(Device::Event full, device_.NewEvent());
  return Chunk{std::move(bytes), std::move(full)};
}

void ChunkPool::Return(Chunk chunk) {
  const std::lock_guard lock(mutex_);
  idle_.push_back({std::move(chunk.bytes), std::move(chunk.full)});
}

absl::Status Staging::Upload(const std::byte* host, std::byte* device, int64_t bytes) {
  for (int64_t done = 0; done < bytes;) {
    ASSIGN_OR_RETURN(const std::span<std::byte> room, Reserve(bytes - done));
    std::memcpy(room.data(), host + done, room.size());
    RETURN_IF_ERROR(Copy(room.data(), device + done, std::ssize(room)));
    done += std::ssize(room);
  }
  return absl::OkStatus();
}

absl::Status Staging::Download(const std::byte* device, std::byte* host, int64_t bytes) {
  for (int64_t done = 0; done < bytes;) {
    ASSIGN_OR_RETURN(const std::span<std::byte> room, Reserve(bytes - done));
    RETURN_IF_ERROR(Copy(device + done, room.data(), std::ssize(room)));
    chunks_.back().deliveries.push_back({room, host + done});
    done += std::ssize(room);
  }
  return absl::OkStatus();
}

void Staging::Finish() {
  // A lost device has nothing to deliver, and its chunks are never used again.
  while (!chunks_.empty() && RetireOldest().ok()) continue;
}

absl::StatusOr<std::span<std::byte>> Staging::Reserve(int64_t bytes) {
  if (chunks_.size() == kChunksInFlight && chunks_.back().used == kChunkBytes) {
    device_.Expect(device_.driver().Wait(chunks_.front().full.get()));
    RETURN_IF_ERROR(RetireOldest());
  }
  if (chunks_.empty() || chunks_.back().used == kChunkBytes) {
    ASSIGN_OR_RETURN(Chunk chunk, pool_.Take());
    chunks_.push_back(std::move(chunk));
  }
  const Chunk& last = chunks_.back();
  return std::span(last.bytes.get() + last.used, std::min(bytes, kChunkBytes - last.used));
}

absl::Status Staging::Copy(const std::byte* from, std::byte* to, int64_t bytes) {
  RETURN_IF_ERROR(device_.driver().Copy(queue_, from, to, bytes));
  Chunk& last = chunks_.back();
  last.used += CeilDiv(bytes, kAlignment) * kAlignment;
  if (last.used < kChunkBytes) return absl::OkStatus();
  return device_.driver().Record(queue_, last.full.get());
}

absl::Status Staging::RetireOldest() {
  RETURN_IF_ERROR(device_.health());
  for (const auto& [staged, host] : chunks_.front().deliveries) {
    std::memcpy(host, staged.data(), staged.size());
  }
  pool_.Return(std::move(chunks_.front()));
  chunks_.pop_front();
  return absl::OkStatus();
}

}  // namespace tensift::kernels::cuda
