#include "server/runtime/workers.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace tensift::runtime {

Workers::Workers(int express, int general, int first_number) {
  for (int worker = 0; worker < express + general; ++worker) {
    threads_.emplace_back([=, this] { Serve(first_number + worker, worker < express); });
  }
}

Workers::~Workers() {
  const std::lock_guard lock(mutex_);
  stopping_ = true;
  express_work_.notify_all();
  general_work_.notify_all();
}

void Workers::Submit(Lane lane, Work work, const void* owner) {
  const std::lock_guard lock(mutex_);
  Enqueue(lane, {std::move(work), owner}, /*first=*/false);
}

void Workers::SubmitFirst(Lane lane, Work work, const void* owner) {
  const std::lock_guard lock(mutex_);
  Enqueue(lane, {std::move(work), owner}, /*first=*/true);
}

void Workers::Hasten(const void* owner) {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find(bulk_, owner, &Queued::owner);
  if (found == bulk_.end()) return;
  Queued queued = std::move(*found);
  bulk_.erase(found);
  Enqueue(Lane::kExpress, std::move(queued), /*first=*/false);
}

bool Workers::ParallelFor(int64_t count, absl::FunctionRef<void(int64_t)> piece,
                          absl::FunctionRef<bool()> stopped) {
  if (count == 0) return true;
  Batch batch{count, piece};
  std::unique_lock lock(mutex_);
  batches_.push_back(&batch);
  if (count > 1) general_work_.notify_all();
  while (batch.next < count && !stopped()) RunPiece(batch, lock);
  batches_.remove(&batch);
  batch.finished.wait(lock, [&] { return batch.running == 0; });
  return batch.next == count;
}

void Workers::Enqueue(Lane lane, Queued queued, bool first) {
  std::deque<Queued>& queue = lane == Lane::kExpress ? express_ : bulk_;
  queue.insert(first ? queue.begin() : queue.end(), std::move(queued));
  const bool express_is_free = lane == Lane::kExpress && std::ssize(queue) <= idle_express_threads_;
  (express_is_free ? express_work_ : general_work_).notify_one();
}

void Workers::Serve(int worker, bool express_only) {
  std::unique_lock lock(mutex_);
  while (true) {
    std::deque<Queued>& queue = express_only || bulk_.empty() ? express_ : bulk_;
    if (!queue.empty()) {
      Work work = std::move(queue.front().work);
      queue.pop_front();
      lock.unlock();
      std::exchange(work, nullptr)(worker);
      lock.lock();
    } else if (!express_only && !batches_.empty()) {
      RunPiece(*batches_.front(), lock);
    } else if (stopping_) {
      return;
    } else if (express_only) {
      ++idle_express_threads_;
      express_work_.wait(lock);
      --idle_express_threads_;
    } else {
      general_work_.wait(lock);
    }
  }
}

void Workers::RunPiece(Batch& batch, std::unique_lock<std::mutex>& lock) {
  const int64_t piece = batch.next++;
  if (batch.next == batch.count) batches_.remove(&batch);
  ++batch.running;
  lock.unlock();
  batch.piece(piece);
  lock.lock();
  if (--batch.running == 0) batch.finished.notify_one();
}

}  // namespace tensift::runtime
