// What resident tensors and kept values take of --store-limit and --namespace-limit.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/program/activity.h"
#include "server/store/place.h"

namespace tensift::store {

// The first `size` namespaces that come after one, are wanted, and hold anything.
struct NamespacePage {
  std::string_view after;
  size_t size;
  absl::FunctionRef<bool(const std::string&)> is_wanted;
};

// Safe on any thread, and outlives the room that it gives.
class Rooms {
 public:
  // The room is free again once the last copy is gone.
  using Room = std::shared_ptr<const void>;

  struct Need {
    // That of a tensor in `place`.
    static Need Of(const Tensor& tensor, Place& place);

    // What it takes of the limits beyond a tensor that it replaces. Its memory is charged later.
    Need Beyond(const Need& old) const;

    Place* place = nullptr;
    int64_t in_store = 0;      // The place's.
    int64_t in_namespace = 0;  // Over all places.
    int64_t footprint = 0;     // Of its buffer.
    int64_t records = 0;       // In the host's memory, wherever the tensor is.
  };

  Rooms(Place& host, std::optional<int64_t> namespace_limit)
      : host_(host), namespace_limit_(namespace_limit) {}

  // `what` says who asks. With `may_overdraw`, it may pass the limits by an eighth, which is enough
  // for the mask of any tensor that is within them.
  absl::Status Check(const std::string& name_space, const Need& need,
                     absl::FunctionRef<std::string()> what, bool may_overdraw = false) const;
  // Takes it whatever the limits.
  Room Take(const std::string& name_space, const Need& need);

  std::optional<int64_t> namespace_limit() const { return namespace_limit_; }
  // With only their bytes and limits.
  std::vector<NamespaceInfo> Namespaces(const NamespacePage& page) const;

 private:
  int64_t UsedBy(const std::string& name_space) const;
  void Add(const std::string& name_space, const Need& need, int sign);

  Place& host_;
  const std::optional<int64_t> namespace_limit_;
  mutable std::mutex mutex_;
  std::map<std::string, int64_t, std::less<>> used_;  // Guarded by mutex_. None is zero.
};

}  // namespace tensift::store
