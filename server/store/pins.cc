#include "server/store/pins.h"

#include <algorithm>
#include <cstring>
#include <functional>

#include "core/base/error.h"
#include "core/program/server_info.h"
#include "kernels/cpu/cpu_stream.h"

namespace tensift::store {

Buffer Pin::Next(const Buffer& transit) {
  const int64_t piece = next_ / kChunkBytes;
  const int64_t size = std::min(end_, (piece + 1) * kChunkBytes) - next_;
  const std::lock_guard lock(mutex_);
  const int64_t first = std::exchange(next_, next_ + size);
  if (auto saved = saved_.extract(piece)) return saved.mapped().Part(first % kChunkBytes, size);
  std::memcpy(transit.data(), whole_.data(first), size);
  return transit.Part(0, size);
}

bool Pin::Needs(int64_t piece) {
  const std::lock_guard lock(mutex_);
  return IsAhead(piece) && !saved_.contains(piece);
}

void Pin::Save(int64_t piece, const Buffer& copy) {
  const std::lock_guard lock(mutex_);
  if (IsAhead(piece)) saved_.try_emplace(piece, copy);
}

bool Pin::IsAhead(int64_t piece) const {
  return std::max(next_, piece * kChunkBytes) < std::min(end_, (piece + 1) * kChunkBytes);
}

absl::StatusOr<Buffer> Pinned::Next(Pin& pin) const {
  if (transit.handles() == 1) return pin.Next(transit);
  // The transport has taken the last chunk, and not yet let go of it.
  ASSIGN_OR_RETURN(const Buffer spare, Heap().Allocate(kChunkBytes));
  return pin.Next(spare);
}

std::shared_ptr<Pin> Pins::Add(const Buffer& part) {
  const int64_t begin = part.data() - buffer_.data();
  auto pin = std::make_shared<Pin>(buffer_, begin, begin + part.size());
  const std::lock_guard lock(mutex_);
  std::erase_if(pins_, std::mem_fn(&std::weak_ptr<Pin>::expired));
  pins_.push_back(pin);
  return pin;
}

std::vector<int64_t> Pins::AtRisk(absl::Span<const kernels::Launchable> writes) {
  const std::vector<std::shared_ptr<Pin>> pins = Live();
  if (pins.empty()) return {};
  std::vector<bool> is_written(CeilDiv(buffer_.size(), kChunkBytes));
  const auto note = [&](const std::byte* begin, const std::byte* end) {
    const std::less<> before;
    if (before(begin, buffer_.data()) || before(buffer_.data(buffer_.size()), end)) return;
    std::fill(is_written.begin() + (begin - buffer_.data()) / kChunkBytes,
              is_written.begin() + CeilDiv(end - buffer_.data(), kChunkBytes), true);
  };
  for (const kernels::Launchable& write : writes) kernels::ForEachWritten(write.primitive, note);

  std::vector<int64_t> pieces;
  for (int64_t piece = 0; piece < std::ssize(is_written); ++piece) {
    const auto needs = [piece](const std::shared_ptr<Pin>& pin) { return pin->Needs(piece); };
    if (is_written[piece] && std::ranges::any_of(pins, needs)) pieces.push_back(piece);
  }
  return pieces;
}

absl::Status Pins::Save(absl::Span<const int64_t> pieces, Allocator& allocator) {
  // All the memory comes first, so that a write which is refused leaves the pins holding none.
  std::vector<Buffer> copies;
  for (const int64_t piece : pieces) {
    const int64_t size = std::min(kChunkBytes, buffer_.size() - piece * kChunkBytes);
    ASSIGN_OR_RETURN(copies.emplace_back(), allocator.Allocate(size));
  }
  const std::vector<std::shared_ptr<Pin>> pins = Live();
  for (size_t i = 0; i < pieces.size(); ++i) {
    std::memcpy(copies[i].data(), buffer_.data(pieces[i] * kChunkBytes), copies[i].size());
    for (const std::shared_ptr<Pin>& pin : pins) pin->Save(pieces[i], copies[i]);
  }
  return absl::OkStatus();
}

std::vector<std::shared_ptr<Pin>> Pins::Live() {
  const std::lock_guard lock(mutex_);
  std::vector<std::shared_ptr<Pin>> live;
  for (const std::weak_ptr<Pin>& weak : pins_) {
    if (std::shared_ptr<Pin> pin = weak.lock()) live.push_back(std::move(pin));
  }
  return live;
}

}  // namespace tensift::store
