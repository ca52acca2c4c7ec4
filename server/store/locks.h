// Reader-writer locks on the names of resident tensors.
//
// A claim joins the queue of every name that it needs in one step, so any two claims stand in the
// same order in every queue that they share, and none can deadlock. Queues are first come, first
// served, so readers cannot starve a writer.
#pragma once

#include <list>
#include <map>
#include <mutex>

#include "absl/functional/any_invocable.h"
#include "server/store/key.h"

namespace tensift::store {

enum class Access { kRead, kWrite };

class Claim;

class Locks {
 private:
  friend class Claim;

  std::mutex mutex_;
  std::map<Key, std::list<Claim*>> queues_;  // Guarded by mutex_. Holders first; none is empty.
};

// Holds its names from when it is granted until it is destroyed.
class Claim {
 public:
  Claim(Locks& locks, std::map<Key, Access> names) : locks_(locks), names_(std::move(names)) {}
  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;
  ~Claim();

  // Call one of these, once. Request returns true if the names are held now. Otherwise the thread
  // that frees the last of them calls `granted`, which must not block.
  bool Request(absl::AnyInvocable<void()> granted);
  void RequestAndWait();

 private:
  bool HasTurn() const;

  Locks& locks_;
  const std::map<Key, Access> names_;
  absl::AnyInvocable<void()> granted_;  // Guarded by locks_.mutex_. Set while the claim waits.
};

}  // namespace tensift::store
