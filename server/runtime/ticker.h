#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>

namespace tensift::runtime {

// Calls `tick` ten times a second, on its own thread, until it is destroyed.
class Ticker {
 public:
  explicit Ticker(std::function<void()> tick)
      : thread_([tick = std::move(tick)](const std::stop_token& stop) {
          std::mutex mutex;
          std::condition_variable_any woken;
          std::unique_lock lock(mutex);
          const auto stopped = [&] { return stop.stop_requested(); };
          while (!woken.wait_for(lock, stop, std::chrono::milliseconds(100), stopped)) tick();
        }) {}

 private:
  std::jthread thread_;
};

}  // namespace tensift::runtime
