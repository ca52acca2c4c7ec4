// Replies that stream from a buffer which the store holds.
//
// Such a reply *pins* the version that it saw, and holds no claim. A write that comes meanwhile
// first copies those *pieces* of the buffer, 1 MiB each, that it will change and the reply has yet
// to send. Those of an export go to a file instead (spill.h).
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/tensor/buffer.h"
#include "kernels/stream.h"
#include "server/store/place.h"
#include "server/store/site.h"
#include "server/store/spill.h"

namespace tensift::store {

// One reader's way through a range of a buffer in host memory.
class Pin {
 public:
  enum class Hold {
    kFirm,   // A write that has no room for the copies is refused.
    kLoose,  // Such a write breaks the pin instead, for a reader who would as soon start again.
  };

  Pin(std::shared_ptr<Site> site, int64_t begin, int64_t end, Hold hold)
      : site_(std::move(site)), end_(end), hold_(hold), next_(begin) {}

  // These two are the reader's.
  bool done() const { return next_ == end_; }
  // The next bytes, up to the end of a piece, where no write will change them. That may be in
  // `transit`, which has room for a piece. Needs !done().
  absl::StatusOr<Buffer> Next(const Buffer& transit);

 private:
  friend class Pins;

  bool Needs(int64_t piece);
  void Save(int64_t piece, const Buffer& copy);
  void Break();
  bool IsAhead(int64_t piece) const;  // Needs mutex_.

  const std::shared_ptr<Site> site_;
  const int64_t end_;
  const Hold hold_;

  std::mutex mutex_;
  int64_t next_;                     // Changed only under mutex_.
  std::map<int64_t, Buffer> saved_;  // Guarded by mutex_. By the number of the piece.
  bool is_broken_ = false;           // Guarded by mutex_.
};

// The outputs of one reply that are pinned. Their elements must be read through the pins alone.
struct Pinned {
  // The next bytes of `pin`, which is one of these.
  absl::StatusOr<Buffer> Next(Pin& pin) const;

  std::map<std::string, std::shared_ptr<Pin>, std::less<>> outputs;
  Buffer transit;
};

// The pins on one buffer. Each name and kept value that has the buffer has a share of this.
// Nothing else does, so the number of shares says whether a write may go in place.
class Pins : public std::enable_shared_from_this<Pins> {
 public:
  explicit Pins(Buffer buffer) { site_->buffer = std::move(buffer); }

  // These two pin a part of the buffer, or its first `bytes`, while no write can be under way.
  std::shared_ptr<Pin> Add(const Buffer& part, Pin::Hold hold);
  std::shared_ptr<SpillingPin> Add(int64_t bytes, Place& place, std::shared_ptr<SpillFile> file);

  // The rest is for the holder of a claim to write.

  // The numbers of the pieces that some pin still needs, and that one of `writes` may change.
  std::vector<int64_t> AtRisk(absl::Span<const kernels::Launchable> writes);
  // Gives the pins copies of those pieces. A pin that is added meanwhile may miss them.
  absl::Status Save(absl::Span<const int64_t> pieces, Allocator& allocator);

  // As AtRisk, for the spilling pins.
  std::vector<PieceToSpill> ToSpill(absl::Span<const kernels::Launchable> writes);

  // Returns the longer buffer. Queries must be excluded.
  absl::StatusOr<Buffer> Lengthen(Lengthening lengthening);

 private:
  const Buffer& buffer() const { return site_->buffer; }
  static bool AnyNeeds(absl::Span<const std::shared_ptr<Pin>> pins, int64_t piece);
  absl::Status SaveForAll(absl::Span<const int64_t> pieces, Allocator& allocator);
  // For each piece of a buffer in host memory, whether one of `writes` may change it.
  std::vector<bool> WrittenBy(absl::Span<const kernels::Launchable> writes) const;

  template <class Kind>
  std::shared_ptr<Kind> Note(std::shared_ptr<Kind> pin, std::vector<std::weak_ptr<Kind>>& list);
  template <class Kind>
  std::vector<std::shared_ptr<Kind>> Live(const std::vector<std::weak_ptr<Kind>>& list);

  const std::shared_ptr<Site> site_ = std::make_shared<Site>();
  std::mutex mutex_;
  // Guarded by mutex_.
  std::vector<std::weak_ptr<Pin>> pins_;
  std::vector<std::weak_ptr<SpillingPin>> spilling_;
};

}  // namespace tensift::store
