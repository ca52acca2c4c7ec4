#include "server/rpc/reply_gate.h"

#include <utility>

namespace tensift::rpc {

Task ReplyGate::Pass(Task handler) {
  absl::Status status = co_await handler;
  if (!closed_) co_return status;
  co_await Await<bool>([this](Callback<bool> then) {
    std::unique_lock lock(mutex_);
    if (closed_) {
      waiting_.push_back(std::move(then));
      return;
    }
    lock.unlock();
    then(true);
  });
  co_return status;
}

void ReplyGate::Close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
}

void ReplyGate::Open() {
  std::unique_lock lock(mutex_);
  closed_ = false;
  auto waiting = std::exchange(waiting_, {});
  lock.unlock();
  for (Callback<bool>& then : waiting) then(true);
}

}  // namespace tensift::rpc
