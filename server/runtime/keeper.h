#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>

#include "server/runtime/orders.h"
#include "server/runtime/ticker.h"
#include "server/runtime/workers.h"
#include "server/store/archive.h"

namespace tensift::runtime {

// The threads for the disk's work that is no part of a program: saves, deletes, expiries, folding
// and tidying. None of the others waits behind a save or a fold. Safe on any thread.
class Keeper {
 public:
  Keeper(store::Store& store, store::DataDir& data_dir, store::Warn warn)
      : store_(store), data_dir_(data_dir), archive_(store, data_dir), warn_(std::move(warn)) {}
  ~Keeper() { stopping_ = true; }

  // Call it once the store has been restored: a fold takes away what that reads.
  void AllowFolds() { next_fold_ = Clock::now(); }

  Order OrderFor(Party party, store::Key key, store::StillWanted still_wanted) {
    return {store_, data_dir_, workers_, party, std::move(key), std::move(still_wanted)};
  }

 private:
  void Tick();
  absl::Status Tend(store::Journal& journal);
  void FoldOvergrown();

  store::Store& store_;
  store::DataDir& data_dir_;
  store::Archive archive_;
  const store::Warn warn_;

  std::string last_failure_;  // The ticker's alone.
  std::atomic<bool> stopping_ = false;
  // The end of time while a fold is queued or running.
  std::atomic<Clock::time_point> next_fold_ = Clock::time_point::max();
  Workers workers_{{.express = 1, .general = 2}};
  Ticker ticker_{[this] { Tick(); }};
};

}  // namespace tensift::runtime
