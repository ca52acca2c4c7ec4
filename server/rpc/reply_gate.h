#pragma once

#include <atomic>
#include <mutex>
#include <vector>

#include "server/rpc/task.h"

namespace tensift::rpc {

// Stands between each handler and the end of its call, so that a stopping server can keep callers
// waiting for a moment. It is open at first. Safe on any thread.
class ReplyGate {
 public:
  // Runs `handler`, and returns its status once the gate is open.
  Task Pass(Task handler);

  void Close();
  void Open();

 private:
  std::mutex mutex_;
  std::atomic<bool> closed_ = false;     // Changes only under mutex_.
  std::vector<Callback<bool>> waiting_;  // Guarded by mutex_.
};

}  // namespace tensift::rpc
