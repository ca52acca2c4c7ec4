#include "server/store/pins.h"

#include <algorithm>
#include <cstring>
#include <functional>

#include "core/base/error.h"
#include "core/program/server_info.h"
#include "kernels/cpu/cpu_stream.h"

namespace tensift::store {

absl::StatusOr<Buffer> Pin::Next(const Buffer& transit) {
  const int64_t piece = next_ / kChunkBytes;
  const int64_t size = std::min(end_, (piece + 1) * kChunkBytes) - next_;
  const std::lock_guard lock(mutex_);
  if (is_broken_) {
    return Error(Reason::kUnreachable,
                 "a write changed the answer as it was being sent, and had no room to copy it");
  }
  const int64_t first = std::exchange(next_, next_ + size);
  if (auto saved = saved_.extract(piece)) return saved.mapped().Part(first % kChunkBytes, size);
  const std::shared_lock still(site_->mutex);
  std::memcpy(transit.data(), site_->buffer.data(first), size);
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

void Pin::Break() {
  std::map<int64_t, Buffer> saved;  // Freed after the mutex, since freeing wakes other requests.
  const std::lock_guard lock(mutex_);
  is_broken_ = true;
  saved.swap(saved_);
}

bool Pin::IsAhead(int64_t piece) const {
  return !is_broken_ &&
         std::max(next_, piece * kChunkBytes) < std::min(end_, (piece + 1) * kChunkBytes);
}

absl::StatusOr<Buffer> Pinned::Next(Pin& pin) const {
  if (transit.handles() == 1) return pin.Next(transit);
  // The transport has taken the last chunk, and not yet let go of it.
  ASSIGN_OR_RETURN(const Buffer spare, Heap().Allocate(kChunkBytes));
  return pin.Next(spare);
}

template <class Kind>
std::shared_ptr<Kind> Pins::Note(std::shared_ptr<Kind> pin,
                                 std::vector<std::weak_ptr<Kind>>& list) {
  const std::lock_guard lock(mutex_);
  std::erase_if(list, std::mem_fn(&std::weak_ptr<Kind>::expired));
  list.push_back(pin);
  return pin;
}

template <class Kind>
std::vector<std::shared_ptr<Kind>> Pins::Live(const std::vector<std::weak_ptr<Kind>>& list) {
  const std::lock_guard lock(mutex_);
  std::vector<std::shared_ptr<Kind>> live;
  for (const std::weak_ptr<Kind>& weak : list) {
    if (std::shared_ptr<Kind> pin = weak.lock()) live.push_back(std::move(pin));
  }
  return live;
}

std::shared_ptr<Pin> Pins::Add(const Buffer& part, Pin::Hold hold) {
  const int64_t begin = part.data() - buffer().data();
  return Note(std::make_shared<Pin>(site_, begin, begin + part.size(), hold), pins_);
}

std::shared_ptr<SpillingPin> Pins::Add(int64_t bytes, Place& place,
                                       std::shared_ptr<SpillFile> file) {
  return Note(std::make_shared<SpillingPin>(site_, bytes, weak_from_this(), place, std::move(file)),
              spilling_);
}

std::vector<int64_t> Pins::AtRisk(absl::Span<const kernels::Launchable> writes) {
  const std::vector<std::shared_ptr<Pin>> pins = Live(pins_);
  if (pins.empty()) return {};
  const std::vector<bool> is_written = WrittenBy(writes);
  std::vector<int64_t> pieces;
  for (int64_t piece = 0; piece < std::ssize(is_written); ++piece) {
    if (is_written[piece] && AnyNeeds(pins, piece)) pieces.push_back(piece);
  }
  return pieces;
}

absl::Status Pins::Save(absl::Span<const int64_t> pieces, Allocator& allocator) {
  if (SaveForAll(pieces, allocator).ok()) return absl::OkStatus();
  const std::vector<std::shared_ptr<Pin>> pins = Live(pins_);
  for (const std::shared_ptr<Pin>& pin : pins) {
    if (pin->hold_ == Pin::Hold::kLoose) pin->Break();
  }
  std::vector<int64_t> rest(pieces.begin(), pieces.end());
  std::erase_if(rest, [&](int64_t piece) { return !AnyNeeds(pins, piece); });
  return SaveForAll(rest, allocator);
}

absl::Status Pins::SaveForAll(absl::Span<const int64_t> pieces, Allocator& allocator) {
  // All the memory comes first, so that a write which is refused leaves the pins holding none.
  std::vector<Buffer> copies;
  for (const int64_t piece : pieces) {
    const int64_t size = std::min(kChunkBytes, buffer().size() - piece * kChunkBytes);
    ASSIGN_OR_RETURN(copies.emplace_back(), allocator.Allocate(size));
  }
  const std::vector<std::shared_ptr<Pin>> pins = Live(pins_);
  for (size_t i = 0; i < pieces.size(); ++i) {
    std::memcpy(copies[i].data(), buffer().data(pieces[i] * kChunkBytes), copies[i].size());
    for (const std::shared_ptr<Pin>& pin : pins) pin->Save(pieces[i], copies[i]);
  }
  return absl::OkStatus();
}

// Where a write on a GPU goes cannot be told from here, so it may go anywhere.
std::vector<PieceToSpill> Pins::ToSpill(absl::Span<const kernels::Launchable> writes) {
  std::vector<PieceToSpill> pieces;
  for (const std::shared_ptr<SpillingPin>& pin : Live(spilling_)) {
    const std::vector<bool> is_written =
        pin->place().is_gpu() ? std::vector(CeilDiv(buffer().size(), kChunkBytes), true)
                              : WrittenBy(writes);
    for (int64_t piece = 0; piece < std::ssize(is_written); ++piece) {
      if (is_written[piece] && pin->Needs(piece)) pieces.push_back({pin, piece});
    }
  }
  return pieces;
}

absl::StatusOr<Buffer> Pins::Lengthen(Lengthening lengthening) {
  const std::lock_guard alone(site_->mutex);
  ASSIGN_OR_RETURN(site_->buffer, std::move(lengthening)());
  return buffer();
}

bool Pins::AnyNeeds(absl::Span<const std::shared_ptr<Pin>> pins, int64_t piece) {
  return std::ranges::any_of(
      pins, [piece](const std::shared_ptr<Pin>& pin) { return pin->Needs(piece); });
}

std::vector<bool> Pins::WrittenBy(absl::Span<const kernels::Launchable> writes) const {
  const std::byte* const first = buffer().data();
  std::vector<bool> is_written(CeilDiv(buffer().size(), kChunkBytes));
  const auto note = [&](const std::byte* begin, const std::byte* end) {
    const std::less<> before;
    if (before(begin, first) || before(first + buffer().size(), end)) return;
    std::fill(is_written.begin() + (begin - first) / kChunkBytes,
              is_written.begin() + CeilDiv(end - first, kChunkBytes), true);
  };
  for (const kernels::Launchable& write : writes) kernels::ForEachWritten(write.primitive, note);
  return is_written;
}

}  // namespace tensift::store
