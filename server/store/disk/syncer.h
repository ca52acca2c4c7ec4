// A commit is written first and synced afterwards, on a thread that does nothing else. So all the
// commits that come during one sync share the next. Meanwhile the store shows them already, and a
// reply that may tell of one waits here.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "server/store/disk/witness.h"
#include "server/store/key.h"

namespace tensift::store {

// The number of a commit, which stands for all earlier ones too. Zero is always durable.
using Ticket = int64_t;

// Safe on any thread. A failed sync is final, since the system may have dropped what it could not
// write: no later commit ever becomes durable.
class Syncer {
 public:
  // Gets the failure, if the commit will never be durable. It must not block.
  using Then = absl::AnyInvocable<void(absl::Status)>;

  // The commits up to `durable` are so already. After each sync, and its replies, comes `between`.
  Syncer(Ticket durable, Witness witness, std::function<absl::Status()> sync,
         std::function<void()> between);
  // Syncs what is left.
  ~Syncer();

  // Tells of the next commit, which changes the tensors of `keys`.
  void Written(Ticket ticket, const std::vector<Key>& keys);
  // For a tensor that is in memory only, and was made from what a commit wrote.
  void Follow(const Key& key, Ticket ticket);

  // What a reply must wait for, if it tells of that tensor, or of any whose name starts so.
  Ticket TicketOf(const Key& key) const;
  Ticket TicketOfPrefix(const Key& prefix) const;
  Ticket last() const;

  // Calls `then` at once, or else on the syncer's thread.
  void WhenDurable(Ticket ticket, Then then);
  absl::Status Wait(Ticket ticket);

  absl::Status fault() const;

 private:
  void Serve();
  // Needs `lock`, which it lets go of meanwhile.
  void SyncOnce(std::unique_lock<std::mutex>& lock);

  Witness witness_;  // The thread's alone.
  const std::function<absl::Status()> sync_;
  const std::function<void()> between_;

  mutable std::mutex mutex_;
  std::condition_variable work_;
  // Guarded by mutex_.
  Ticket written_;
  Ticket durable_;
  std::vector<std::pair<Key, Ticket>> unwitnessed_;
  std::map<Key, Ticket> unsynced_;
  std::multimap<Ticket, Then> waiting_;
  absl::Status fault_;
  bool stopping_ = false;

  std::jthread thread_;
};

}  // namespace tensift::store
