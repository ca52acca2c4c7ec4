#pragma once

#include <memory>
#include <mutex>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "server/runtime/errand.h"
#include "server/store/data_dir.h"

namespace tensift::runtime {

// A reply's wait until all that it shows is durable. Only one that has written must see it through.
class SyncWait : public Errand, public std::enable_shared_from_this<SyncWait> {
 public:
  // `then` runs once, perhaps now, and otherwise on the syncer's thread or on one that cancels.
  void Begin(const store::DataDir& data_dir, store::Ticket ticket, bool wrote,
             absl::AnyInvocable<void(absl::Status)> then) {
    if (ticket == 0) return then(absl::OkStatus());
    std::unique_lock lock(mutex_);
    then_ = std::move(then);
    wrote_ = wrote;
    if (is_cancelled_ && !wrote) return End(std::move(lock), CallerGone());
    lock.unlock();
    data_dir.WhenDurable(ticket, [self = shared_from_this(), wrote](const absl::Status& synced) {
      self->End(std::unique_lock(self->mutex_),
                synced.ok() ? synced : store::AfterFailedSync(synced, wrote));
    });
  }

  void Cancel() override {
    std::unique_lock lock(mutex_);
    is_cancelled_ = true;
    if (!wrote_) End(std::move(lock), CallerGone());
  }

  Wait waits_for() const override { return Wait::kDisk; }

 private:
  void End(std::unique_lock<std::mutex> lock, absl::Status status) {
    absl::AnyInvocable<void(absl::Status)> then = std::exchange(then_, nullptr);
    lock.unlock();
    if (then) then(std::move(status));
  }

  std::mutex mutex_;
  // Guarded by mutex_.
  absl::AnyInvocable<void(absl::Status)> then_;
  bool wrote_ = false;
  bool is_cancelled_ = false;
};

}  // namespace tensift::runtime
