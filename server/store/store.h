// The table of resident tensors. Each call is atomic. To keep a tensor from changing between two
// calls, or while its elements are read, hold a Claim on its name.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/program/resident.h"
#include "core/tensor/tensor.h"
#include "server/store/disk/label.h"
#include "server/store/disk/versions.h"
#include "server/store/key.h"
#include "server/store/locks.h"
#include "server/store/pins.h"
#include "server/store/place.h"
#include "server/store/rooms.h"
#include "server/store/subscription.h"

namespace tensift::store {

enum class Durability {
  kNone,       // It was imported, or the server has no data folder.
  kTransient,  // Its writer asked to keep it off the disk.
  kDurable,
};

struct Entry {
  Tensor tensor;
  Place* place = nullptr;
  int64_t version = 0;
  std::optional<Clock::time_point> expiry;
  Durability durability = Durability::kNone;
  // Its device failed to make a write that the disk has, so its elements are those of no version.
  bool is_spoiled = false;
  Rooms::Room room;
  // Those of its buffer. The store makes them for an entry that comes with none.
  std::shared_ptr<Pins> pins;
  // That of its buffer, by Place::CapacityOf. The store sets it.
  int64_t capacity = 0;
  // In an entry that comes without its elements: whether another has the same buffer.
  bool shared = false;
};

// By name, within one namespace.
using Entries = std::map<std::string, Entry, std::less<>>;

Resident Summarize(const std::string& name, const Entry& entry);
absl::Status NotFound(const Key& key);
// Refuses to read the elements of a spoiled tensor.
absl::Status CheckReadable(const Key& key, const Entry& entry);
// OK if `entry`, which may be null, has the version `expected`, or if none is expected.
absl::Status CheckVersion(const Key& key, const Entry* entry, std::optional<int64_t> expected);

class Store {
 public:
  // An entry that is ready to commit, and the room that Reserve took for it.
  struct Write {
    Key key;
    Entry entry;
    bool is_in_place = false;  // Whether it has the buffer of the version before.
    Rooms::Room reserved;
    bool is_landing = false;  // See BeginToLand.
  };

  // An entry that is outside the table, and has its room until it is destroyed.
  using Held = std::shared_ptr<const Entry>;

  Store(Place& host, std::optional<int64_t> namespace_limit) : rooms_(host, namespace_limit) {}

  Locks& locks() { return locks_; }
  // They hear of each commit and each erasure.
  Subscriptions& subscriptions() { return subscriptions_; }
  Versions& versions() { return versions_; }
  size_t size() const;
  std::optional<int64_t> namespace_limit() const { return rooms_.namespace_limit(); }
  // But for their numbers of kept values.
  std::vector<NamespaceInfo> Namespaces(const NamespacePage& page) const;

  // Tells it of the names whose tensors are on disk and could not be loaded. Call it before any
  // request.
  void set_withheld(std::function<bool(const Key&)> is_withheld) {
    is_withheld_ = std::move(is_withheld);
  }
  // Refuses such a name, so that nobody takes it for a free one.
  absl::Status CheckNotWithheld(const Key& key) const;

  // These three leave out expired tensors, and the elements of all.
  absl::StatusOr<Entry> Find(const Key& key) const;
  Entries FindAll(const std::string& name_space, const std::vector<std::string>& names) const;
  // The first `limit` names that start with `prefix` and come after `after`.
  Entries List(const std::string& name_space, const std::string& prefix, const std::string& after,
               size_t limit) const;

  // The elements of a tensor that was found under the claim that the caller holds. They may be
  // overwritten once that is released, unless the caller pins them or takes a share of `pins`.
  struct Elements {
    Buffer buffer;
    Pins* pins;
  };
  Elements ElementsOf(const Key& key) const;

  // Takes the room that `entry` needs beyond that of the tensor that it replaces. The caller holds
  // the name for writing, and passes the result to Commit or Abandon.
  absl::StatusOr<Write> Reserve(Key key, Entry entry);
  void Abandon(Write& write);
  // Whether Reserve would succeed now.
  absl::Status CheckRoom(const Key& key, const Tensor& tensor, Place& place) const;

  // Takes room for an entry that has no name. Rooms::Check explains `may_overdraw`.
  absl::StatusOr<Held> Hold(const std::string& name_space, Entry entry, bool may_overdraw = false);

  // Call it before the last look at the pins of a buffer that will be patched. From then until
  // Commit or Abandon, VisitAtOneMoment waits for these names, and so never meets one half written.
  void BeginToLand(std::vector<Write>& writes);

  // Calls `visit`, under the mutex, with each tensor whose name starts with that of `prefix`. The
  // moment is now, but after the requests that have begun to land. It keeps no later one waiting.
  using Visit = absl::FunctionRef<void(const std::string& name, const Entry& entry)>;
  void VisitAtOneMoment(const Key& prefix, Visit visit);

  // Returns the entries without their elements.
  Entries Commit(std::vector<Write> writes);

  // Adds `copy`, a free name, as a tensor of its own that starts with the elements of `original`.
  // They are held and charged once, until a write to either name makes them differ.
  void Share(const Key& original, const Key& copy);

  // Returns the entry, which has its room until the caller drops it; null if there was none.
  Held Erase(const Key& key);
  // The same, only if it has expired.
  Held EraseExpired(const Key& key);

  // The first `limit` to have expired.
  std::vector<Key> Expired(size_t limit) const;

 private:
  struct Visitor {
    Visit visit;
    std::set<Key> awaited;
  };

  // These need mutex_.
  void EndLanding(const Key& key);
  absl::StatusOr<Rooms::Need> RoomNeeded(const Key& key, const Tensor& tensor, Place& place) const;
  void Insert(const Key& key, Entry entry);
  std::optional<Entry> Remove(const Key& key);  // It wakes the subscriptions.

  Rooms rooms_;
  Locks locks_;
  Subscriptions subscriptions_;
  Versions versions_;
  std::function<bool(const Key&)> is_withheld_;

  mutable std::mutex mutex_;
  std::map<Key, Entry> entries_;                          // Guarded by mutex_.
  std::set<std::pair<Clock::time_point, Key>> expiries_;  // Guarded by mutex_.
  std::map<std::string, int64_t> counts_;  // Guarded by mutex_. Of entries, by namespace.
  std::set<Key> landing_;                  // Guarded by mutex_.
  std::list<Visitor> visitors_;            // Guarded by mutex_.
  std::condition_variable landed_;
};

}  // namespace tensift::store
