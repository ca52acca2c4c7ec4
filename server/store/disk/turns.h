#pragma once

#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>

namespace tensift::store {

// A value that threads use one at a time, in the order in which they asked. A plain mutex would let
// a loop of chores keep a request waiting.
template <class T>
class Turns {
  struct Pass {
    void operator()(T*) const {
      const std::lock_guard lock(turns->mutex_);
      ++turns->serving_;
      turns->passed_.notify_all();
    }

    Turns* turns = nullptr;
  };

 public:
  // The value, until this is destroyed.
  using Turn = std::unique_ptr<T, Pass>;

  explicit Turns(T value) : value_(std::move(value)) {}

  Turn Take() {
    std::unique_lock lock(mutex_);
    passed_.wait(lock, [this, mine = issued_++] { return serving_ == mine; });
    return Turn(&value_, Pass{this});
  }

  // For what is safe without a turn.
  const T& shared() const { return value_; }

 private:
  T value_;
  std::mutex mutex_;
  std::condition_variable passed_;
  int64_t issued_ = 0;   // Guarded by mutex_.
  int64_t serving_ = 0;  // Guarded by mutex_.
};

}  // namespace tensift::store
