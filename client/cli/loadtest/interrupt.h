#pragma once

#include <stop_token>
#include <thread>

namespace tensift::loadtest {

// While one lives, SIGINT, SIGTERM and SIGHUP stop its token instead of ending the process. A
// second signal does nothing more, so that an impatient user still gets a report and a clean
// server.
class Interrupt {
 public:
  Interrupt();
  ~Interrupt();

  std::stop_token token() const { return source_.get_token(); }
  // As if one had come. Returns false if one had.
  bool Raise() { return source_.request_stop(); }

 private:
  std::stop_source source_;
  std::thread listener_;  // Stopping runs callbacks, which a signal handler must not.
};

}  // namespace tensift::loadtest
