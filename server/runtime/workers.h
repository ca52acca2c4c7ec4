#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <list>
#include <mutex>
#include <thread>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/functional/function_ref.h"

namespace tensift::runtime {

// Threads that run work in order, and help each other with the pieces of large work.
class Workers {
 public:
  // `worker` numbers the thread that runs it, from `first_number`.
  using Work = absl::AnyInvocable<void(int worker)>;

  enum class Lane { kExpress, kBulk };

  // The first `express` threads take express work only, so that never waits behind bulk work.
  Workers(int express, int general, int first_number = 0);
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;
  // Runs the queued work first.
  ~Workers();

  void Submit(Lane lane, Work work, const void* owner = nullptr);
  // For work that has queued once already.
  void SubmitFirst(Lane lane, Work work, const void* owner = nullptr);
  // Moves the owner's work to the express lane, if it is queued in the other: it has become slight.
  void Hasten(const void* owner);

  // Runs pieces 0 to `count` on this thread and on idle ones; it waits only for pieces that have
  // started. Returns false if it left some out because `stopped` said so.
  bool ParallelFor(int64_t count, absl::FunctionRef<void(int64_t)> piece,
                   absl::FunctionRef<bool()> stopped);

 private:
  struct Batch {
    int64_t count;
    absl::FunctionRef<void(int64_t)> piece;
    int64_t next = 0;
    int running = 0;
    std::condition_variable finished;
  };

  struct Queued {
    Work work;
    const void* owner;
  };

  // Needs mutex_.
  void Enqueue(Lane lane, Queued queued, bool first);
  void Serve(int worker, bool express_only);
  void RunPiece(Batch& batch, std::unique_lock<std::mutex>& lock);

  std::mutex mutex_;
  std::condition_variable express_work_;
  std::condition_variable general_work_;

  // Guarded by mutex_.
  std::deque<Queued> express_;
  std::deque<Queued> bulk_;
  std::list<Batch*> batches_;  // Each has a piece that has not started.
  int idle_express_threads_ = 0;
  bool stopping_ = false;

  std::vector<std::jthread> threads_;
};

}  // namespace tensift::runtime
