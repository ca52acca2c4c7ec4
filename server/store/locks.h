// Claims on the names of resident tensors: who may run, and when.
//
// A claim joins the queue of every name that it needs in one step, so any two claims stand in the
// same order in every queue that they share. Each waits only for earlier claims, or for queries
// that are running and wait for nothing, so none can deadlock.
//
// A *query* only reads, and leaves nothing behind on the server. Any other claim is an *update*.
// Updates take turns wherever one writes a name that the other uses. An update may compute while
// queries run. Just before it changes anything it calls Outlast and then Exclude.
//
// - A short query passes an update until that calls Exclude, and so never waits for a long query.
// - A long query waits for an update that came before it, while that has its turn and is not
//   waiting for the disk. It passes even then if the update must first do, or outlast, eight times
//   the query's own work.
//
// So an update does not starve: it outlasts the long queries that were there, then ever lesser ones
// that passed it meanwhile, and then the short.
#pragma once

#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <optional>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "server/store/key.h"

namespace tensift::store {

enum class Access { kRead, kWrite };

class Claim;

class Locks {
 private:
  friend class Claim;

  std::mutex mutex_;
  std::map<Key, std::list<Claim*>>
      queues_;  // Guarded by mutex_. In order of arrival; none is empty.
};

// Holds its names from when it is granted until it is released or destroyed. Safe on any thread.
class Claim {
 public:
  enum class Purpose { kShortQuery, kLongQuery, kUpdate };

  // Runs on whichever thread ends the wait, and must not block.
  using Woken = absl::AnyInvocable<void()>;

  Claim(Locks& locks, std::map<Key, Access> names) : locks_(locks), names_(std::move(names)) {}
  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;
  ~Claim() { Release(); }

  // These three return true if there is nothing to wait for. Otherwise `woken` is called once the
  // claim has what it asked for, or is cancelled. `work` is a forecast's, in bytes.
  bool Request(Purpose purpose, double work, Woken woken);
  // For a granted update: waits until no long query reads the names that it writes.
  bool Outlast(Woken woken);
  // After that: lets no query in, and waits for the short ones to end.
  bool Exclude(Woken woken);

  // Two of those, for an update that can block. The first gives up once `still_wanted` refuses.
  absl::Status RequestAndWait(const std::function<absl::Status()>& still_wanted);
  void ExcludeAndWait();

  // Request and Exclude in one, if no other claim has or wants any of its names.
  bool TryExclusive();

  // For a granted update that is about to wait for the disk: lets all queries in, until Outlast.
  void AdmitQueries();

  // Leaves the queues. It may then be requested again.
  void Release();

  // If the claim waits, now or later, it leaves the queues and is woken with nothing granted.
  void Cancel();

 private:
  enum class State { kOut, kQueued, kGranted, kOnDisk, kOutlasting, kExcluding };

  bool Await(std::unique_lock<std::mutex> lock, Woken woken);
  // Leaves the queues if its state is kOut, and wakes the claims whose turn has come.
  void Settle(std::unique_lock<std::mutex> lock);

  // These need locks_.mutex_.
  bool Advance();
  bool HasTurn() const;
  bool KeepsOut(const Claim& query) const;
  double WorkAhead() const;
  std::optional<double> LargestAwaited(Purpose kind_of_query) const;

  Locks& locks_;
  const std::map<Key, Access> names_;

  // Guarded by locks_.mutex_.
  Purpose purpose_ = Purpose::kUpdate;
  double work_ = 0;
  State state_ = State::kOut;
  bool cancelled_ = false;
  Woken woken_;  // Set while the claim waits.
};

}  // namespace tensift::store
