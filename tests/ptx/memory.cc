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

[[noreturn]] void Race(uint32_t address, Use use, const Visitor& earlier, const Visitor& later) {
  constexpr const char* kUses[] = {"load", "store", "atomic update"};
  throw Fault{
      cudaErrorLaunchFailure,
      absl::StrCat("a race on shared byte ", address, ": no ",
                   earlier.warp == later.warp ? "__syncwarp" : "__syncthreads",
                   " lies between another thread's ", kUses[use], " and lane ", later.lane)};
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

std::byte* SharedMemory::Visit(uint32_t address, int bytes, Use use, const Visitor& visitor) {
  std::byte* const data = At(address, bytes);
  for (History& history : std::span(history_).subspan(address, bytes)) {
    for (const Use earlier : {kLoad, kStore, kAtomic}) {
      if ((earlier != use || use == kStore) && !AreOrdered(history[earlier], visitor)) {
        Race(address, earlier, history[earlier], visitor);
      }
    }
    if (Visitor& latest = history[use]; AreOrdered(latest, visitor)) {
      latest = visitor;
    } else {
      (latest.warp == visitor.warp ? latest.lane : latest.warp) = kSeveral;
    }
  }
  return data;
}

}  // namespace tensift::ptx
