#include "tests/ptx/memory.h"

#include <algorithm>
#include <span>

#include "absl/strings/str_cat.h"

namespace tensift::ptx {
namespace {

using Visitor = SharedMemory::Visitor;

constexpr int kSeveral = -1;

// Whether CUDA promises that `earlier` is over before `later` starts.
bool AreOrdered(const Visitor& earlier, const Visitor& later) {
  if (earlier.barriers < later.barriers) return true;
  return earlier.warp == later.warp && (earlier.lane == later.lane || earlier.syncs < later.syncs);
}

void ExpectOrdered(const Visitor& earlier, const Visitor& later, uint32_t address) {
  if (AreOrdered(earlier, later)) return;
  throw Fault{cudaErrorLaunchFailure,
              absl::StrCat("a race on shared byte ", address, ": no ",
                           earlier.warp == later.warp ? "__syncwarp" : "__syncthreads",
                           " lies between two threads' uses of it")};
}

}  // namespace

void GlobalMemory::Add(const void* begin, int64_t bytes) {
  sizes_[reinterpret_cast<uint64_t>(begin)] = bytes;
  used_bytes_ += bytes;
}

bool GlobalMemory::Remove(const void* begin) {
  const auto range = sizes_.extract(reinterpret_cast<uint64_t>(begin));
  if (range) used_bytes_ -= range.mapped();
  return !range.empty();
}

GlobalMemory::Range GlobalMemory::Find(uint64_t address) const {
  auto after = sizes_.upper_bound(address);
  if (after == sizes_.begin()) return {};
  const auto& [begin, bytes] = *--after;
  return {begin, bytes};
}

bool GlobalMemory::Holds(const void* address, int64_t bytes) const {
  const auto begin = reinterpret_cast<uint64_t>(address);
  return Find(begin).Holds(begin, bytes);
}

void SharedMemory::FillWithRubbish() { std::ranges::fill(bytes_, std::byte{kRubbish}); }

std::byte* SharedMemory::At(uint32_t address, int bytes) {
  if (int64_t{address} + bytes <= std::ssize(bytes_)) return &bytes_[address];
  throw Fault{cudaErrorIllegalAddress,
              absl::StrCat("an illegal access to shared byte ", address, " of ", bytes_.size())};
}

std::byte* SharedMemory::Read(uint32_t address, int bytes, const Visitor& reader) {
  std::byte* const data = At(address, bytes);
  for (auto& [writer, readers] : std::span(history_).subspan(address, bytes)) {
    ExpectOrdered(writer, reader, address);
    if (AreOrdered(readers, reader)) {
      readers = reader;
    } else {
      (readers.warp == reader.warp ? readers.lane : readers.warp) = kSeveral;
    }
  }
  return data;
}

std::byte* SharedMemory::Write(uint32_t address, int bytes, const Visitor& writer) {
  std::byte* const data = At(address, bytes);
  for (History& history : std::span(history_).subspan(address, bytes)) {
    ExpectOrdered(history.writer, writer, address);
    ExpectOrdered(history.readers, writer, address);
    history.writer = writer;
  }
  return data;
}

}  // namespace tensift::ptx
