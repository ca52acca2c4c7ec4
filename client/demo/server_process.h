#pragma once

#include <sys/types.h>

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace tensift {

// A tensiftd of one's own. It ends with this object or with the thread
// that started it, whichever goes first.
class ServerProcess {
 public:
  // Returns once the server listens. The caller's TENSIFT_* variables are not passed on, since they
  // may name a real deployment's folders.
  static absl::StatusOr<std::unique_ptr<ServerProcess>> Start(
      const std::filesystem::path& program, std::vector<std::string> flags = {},
      const std::string& listen = "127.0.0.1:0");

  ServerProcess(const ServerProcess&) = delete;
  ServerProcess& operator=(const ServerProcess&) = delete;
  ~ServerProcess();

  const std::string& address() const { return address_; }

  // Ends it with SIGKILL, which leaves it no time to save anything.
  void Kill() const;

 private:
  ServerProcess() = default;

  pid_t pid_ = -1;
  int output_ = -1;  // The server's standard output.
  std::string address_;
};

}  // namespace tensift
