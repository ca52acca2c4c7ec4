// Coroutines over callbacks, so that an RPC reads from top to bottom and has one owner: its frame
// holds all that the call holds, and the status that it returns ends the call.
#pragma once

#include <atomic>
#include <coroutine>
#include <exception>
#include <optional>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"

#define CO_RETURN_IF_ERROR(expression) \
  if (absl::Status failure = (expression); !failure.ok()) co_return failure

namespace tensift::rpc {

template <class T>
using Callback = absl::AnyInvocable<void(T)>;

// `co_await Await<T>(start)` calls `start` with a callback, and yields what that is called with.
// The coroutine goes on in the callback's thread, or in its own if the callback came at once.
template <class T>
class [[nodiscard]] Await {
 public:
  explicit Await(Callback<Callback<T>> start) : start_(std::move(start)) {}

  bool await_ready() const { return false; }

  bool await_suspend(std::coroutine_handle<> coroutine) {
    start_([this, coroutine](T result) {
      result_.emplace(std::move(result));
      if (one_arrived_.exchange(true)) coroutine.resume();
    });
    return !one_arrived_.exchange(true);
  }

  T await_resume() { return *std::move(result_); }

 private:
  Callback<Callback<T>> start_;
  std::optional<T> result_;
  std::atomic<bool> one_arrived_ = false;  // Of the result and the end of `start`.
};

// A coroutine that returns a status. It does nothing until it is started or awaited, which it must
// be, once.
class [[nodiscard]] Task {
 public:
  struct Promise;
  using promise_type = Promise;  // NOLINT(readability-identifier-naming)
  using Handle = std::coroutine_handle<Promise>;

  // Frees the frame before anyone hears of the result.
  struct Completion : std::suspend_always {
    void await_suspend(Handle coroutine) const noexcept {
      Callback<absl::Status> done = std::move(coroutine.promise().done);
      absl::Status status = std::move(coroutine.promise().status);
      coroutine.destroy();
      done(std::move(status));
    }
  };

  struct Promise {
    Task get_return_object() { return Task(Handle::from_promise(*this)); }
    std::suspend_always initial_suspend() const { return {}; }
    Completion final_suspend() const noexcept { return {}; }
    void return_value(absl::Status result) { status = std::move(result); }
    void unhandled_exception() const { std::terminate(); }

    // Not an aggregate, or the compiler would fill it from the coroutine's arguments.
    Promise() = default;

    Callback<absl::Status> done;
    absl::Status status;
  };

  void Start(Callback<absl::Status> done) const {
    coroutine_.promise().done = std::move(done);
    coroutine_.resume();
  }

  Await<absl::Status> operator co_await() const {
    return Await<absl::Status>(
        [task = *this](Callback<absl::Status> done) { task.Start(std::move(done)); });
  }

 private:
  explicit Task(Handle coroutine) : coroutine_(coroutine) {}

  Handle coroutine_;
};

}  // namespace tensift::rpc
