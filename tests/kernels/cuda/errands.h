// Small pieces of work for testing a stream.
#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <thread>
#include <utility>
#include <vector>

#include "core/base/error.h"
#include "kernels/cuda/staging.h"
#include "kernels/stream.h"

namespace tensift::kernels::cuda {

using Numbers = std::vector<int64_t>;

// Two elements more than a stream can have in flight.
inline constexpr int64_t kPastStaging = kChunksInFlight * kChunkBytes / 8 + 2;

inline Numbers Count(int64_t size, int64_t first = 1) {
  Numbers numbers(size);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

inline absl::StatusOr<Buffer> Put(Stream& stream, const Numbers& numbers) {
  ASSIGN_OR_RETURN(Buffer buffer, stream.device_memory()->Allocate(8 * std::ssize(numbers)));
  stream.Upload(numbers.data(), buffer.data(), buffer.size());
  return buffer;
}

// Queues the download, and drops the caller's handle before it waits.
inline absl::StatusOr<Numbers> Take(Stream& stream, Buffer buffer) {
  Numbers numbers(buffer.size() / 8);
  stream.Download(buffer.data(), numbers.data(), buffer.size());
  buffer = {};
  RETURN_IF_ERROR(stream.Wait());
  return numbers;
}

// Scatters `x` backwards, which takes scratch and three kernels.
inline absl::StatusOr<Buffer> Reverse(Stream& stream, const Buffer& x) {
  const int64_t size = x.size() / 8;
  Numbers backwards = Count(size, 0);
  std::ranges::reverse(backwards);
  ASSIGN_OR_RETURN(const Buffer offsets, Put(stream, backwards));
  ASSIGN_OR_RETURN(Buffer out, stream.device_memory()->Allocate(x.size()));
  const Scatter scatter{
      8, {x.data(), Layout::Contiguous(size)}, {{}, offsets.data<int64_t>(), size, {}}, out.data()};
  ASSIGN_OR_RETURN(const Buffer scratch,
                   stream.device_memory()->Allocate(stream.ScratchBytes(scatter)));
  stream.Launch(scatter, scratch.data());
  return out;
}

inline absl::StatusOr<Numbers> RoundTrip(Stream& stream, const Numbers& numbers) {
  ASSIGN_OR_RETURN(Buffer buffer, Put(stream, numbers));
  return Take(stream, std::move(buffer));
}

// One stream makes a buffer, and it is dropped while a kernel queued on another still reads it.
inline absl::StatusOr<Numbers> HandOver(Stream& maker, Stream& reader) {
  ASSIGN_OR_RETURN(Buffer x, Put(maker, {1, 2, 3}));
  RETURN_IF_ERROR(maker.Wait());
  ASSIGN_OR_RETURN(Buffer reversed, Reverse(reader, x));
  std::thread([&] { x = {}; }).join();
  return Take(reader, std::move(reversed));
}

}  // namespace tensift::kernels::cuda
