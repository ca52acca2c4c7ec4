// A save and a delete. Like a job, each gives its thread back whenever it must wait for its tensor.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "absl/functional/any_invocable.h"
#include "server/runtime/errand.h"
#include "server/runtime/workers.h"
#include "server/store/archive.h"

namespace tensift::runtime {

template <class T>
using Answer = absl::AnyInvocable<void(absl::StatusOr<T>)>;

struct Order {
  store::Store& store;
  store::DataDir& data_dir;
  Workers& threads;
  Party party;
  store::Key key;
  // Asked after the last wait. If it refuses, nothing changes. A delete asks only once.
  store::StillWanted still_wanted;
};

// Each answers once, when what it saw or did is durable.
std::shared_ptr<Errand> BeginSave(Order order, Answer<Resident> answer);
// The tensor's room is free once the caller drops it.
std::shared_ptr<Errand> BeginDelete(Order order, std::optional<int64_t> if_version,
                                    Answer<store::Store::Held> answer);

}  // namespace tensift::runtime
