// TensorService's calls in terms of plain structs: the one place where the client meets gRPC.
#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "client/cpp/lender.h"
#include "client/cpp/options.h"
#include "client/cpp/reply_sizes.h"
#include "core/program/activity.h"
#include "core/program/program.h"
#include "core/program/server_info.h"

namespace tensift {

class Connection {
 public:
  // The address and the token must be well formed.
  static absl::StatusOr<std::shared_ptr<const Connection>> Open(ClientOptions options);
  ~Connection();

  const ClientOptions& options() const { return options_; }
  Lender& lender() const { return lender_; }

  // Takes a program that has been through PrepareRequest. `finish` gets the reply as the server
  // sent it, and if it fails then the reply counts as lost.
  absl::StatusOr<Reply> Execute(const Program& program, const CallOptions& options,
                                absl::FunctionRef<absl::Status(Reply&)> finish) const;
  // Such a program's next answer, as the server sent it, after one with the versions in `seen`.
  absl::StatusOr<Reply> Watch(const Program& program, const VersionMap& seen,
                              const CallOptions& options) const;

  absl::StatusOr<std::vector<Resident>> ExportTensors(const std::filesystem::path& path,
                                                      const ExportOptions& which,
                                                      const CallOptions& options) const;

  absl::StatusOr<ServerInfo> GetServerInfo(const CallOptions& options) const;
  // Every page.
  absl::StatusOr<std::vector<Resident>> ListTensors(std::string_view prefix,
                                                    const CallOptions& options) const;
  absl::StatusOr<Resident> DescribeTensor(std::string_view name, const CallOptions& options) const;
  absl::StatusOr<Resident> DeleteTensor(std::string_view name, std::optional<int64_t> if_version,
                                        const CallOptions& options) const;
  absl::StatusOr<Resident> SaveTensor(std::string_view name, const CallOptions& options) const;

  absl::StatusOr<std::vector<RequestInfo>> ListRequests(const CallOptions& options) const;
  absl::StatusOr<RequestInfo> CancelRequest(std::string_view id, const CallOptions& options) const;
  absl::StatusOr<std::vector<NamespaceInfo>> ListNamespaces(const CallOptions& options) const;

 private:
  struct Channel;
  class Call;
  class ProgramCall;
  class Uploader;
  class ExportReader;

  // What the uploads know of the link.
  struct Pace {
    using Clock = std::chrono::steady_clock;

    bool wants_parts() const { return !is_near && Clock::now() >= no_parts_until.load(); }

    std::atomic<bool> is_near;  // An answer has come so soon that one stream fills it.
    std::atomic<double> chunks_a_second = 0;  // In the last one, once any has been slow.
    std::atomic<int> uploads = 0;             // In progress.
    std::atomic<Clock::time_point> no_parts_until = Clock::time_point::min();
  };

  Connection(ClientOptions options, std::unique_ptr<Channel> channel);

  absl::StatusOr<std::shared_ptr<Channel>> ChannelForWatch() const;

  ClientOptions options_;
  std::unique_ptr<Channel> channel_;
  mutable std::atomic<bool> was_reached_ = false;
  mutable Pace pace_;
  mutable Lender lender_;
  mutable ReplySizes reply_sizes_;
  mutable std::mutex mutex_;
  mutable std::vector<std::shared_ptr<Channel>> watch_channels_;  // Guarded by mutex_.
};

}  // namespace tensift
