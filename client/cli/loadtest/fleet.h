// The servers under test: the connections to them, and the tensors that they hold for the test.
#pragma once

#include <cstdint>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/loadtest/workload.h"
#include "client/cpp/client.h"

namespace tensift::loadtest {

class Fleet {
 public:
  struct Server {
    std::string address;
    Client steward;  // Sets up and clears away, with the library's usual retries.
    ServerInfo info;
    std::vector<std::string> residents;  // Those that it may hold for us.
  };

  // Opens every connection, so that no request pays for a handshake.
  static absl::StatusOr<Fleet> Connect(const Settings& settings, ClientOptions options,
                                       const std::stop_token& stop);

  const std::vector<Server>& servers() const { return servers_; }

  // The servers take turns at these numbers, and so do the connections to each.
  size_t ServerOf(int64_t number) const { return number % servers_.size(); }
  const Client& ConnectionOf(int64_t number) const {
    return connections_[number % connections_.size()];
  }

  // Stores the residents, which expire after `lifetime` in case this process is killed. Then runs
  // each job once on each server, and returns the size of the largest result.
  absl::StatusOr<int64_t> Prepare(const Workload& workload, Nanos lifetime,
                                  const CallOptions& options);

  // Fetches the tensors that jobs have changed, and says how each wrong one is wrong.
  absl::StatusOr<std::vector<std::string>> CheckTargets(const Workload& workload,
                                                        const CallOptions& options) const;

  // Deletes the residents, and returns a warning for each server on which that failed.
  std::vector<std::string> Clear();

 private:
  std::vector<Server> servers_;
  std::vector<Client> connections_;
};

}  // namespace tensift::loadtest
