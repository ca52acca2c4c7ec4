#include "server/monitor/admin.h"

#include <sys/socket.h>

#include <thread>
#include <utility>

#include "core/base/error.h"
#include "core/files/descriptor.h"
#include "core/text/address.h"
#include "httplib.h"

namespace tensift::monitor {
namespace {

// As in gRPC, either one means every address of the machine, of both families.
bool IsWildcard(std::string_view host) { return host == "0.0.0.0" || host == "::"; }

// An IPv6 socket takes IPv4 callers too, but a kernel without IPv6 has no such socket.
std::string HostToBind(const std::string& host) {
  if (!IsWildcard(host)) return host;
  return Descriptor(socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0)).is_open() ? "::" : "0.0.0.0";
}

class HttpAdmin : public Admin {
 public:
  HttpAdmin(std::function<std::string()> metrics, std::function<bool()> ready) {
    using httplib::Request;
    using httplib::Response;
    http_.Get("/metrics", [metrics = std::move(metrics)](const Request&, Response& response) {
      response.set_content(metrics(), "text/plain; version=0.0.4");
    });
    http_.Get("/livez", [](const Request&, Response& response) {
      response.set_content("live\n", "text/plain");
    });
    http_.Get("/readyz", [ready = std::move(ready)](const Request&, Response& response) {
      const bool is_ready = ready();
      response.status = is_ready ? httplib::OK_200 : httplib::ServiceUnavailable_503;
      response.set_content(is_ready ? "ready\n" : "not ready\n", "text/plain");
    });

    // Anyone may connect, so a connection gets little of anything.
    http_.new_task_queue = [] { return new httplib::ThreadPool(4, 4, /*mqr=*/64); };
    http_.set_keep_alive_max_count(1).set_keep_alive_timeout(1).set_payload_max_length(1024);
    http_.set_read_timeout(1).set_write_timeout(1);
    http_.set_ipv6_v6only(false);
    // The default would let a second server share the port.
    http_.set_socket_options([](int socket) {
      const int on = 1;
      setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    });
  }

  ~HttpAdmin() override { http_.stop(); }

  absl::Status Listen(const std::string& address) {
    std::optional<HostPort> at = ParseHostPort(address);
    if (at && at->port == 0) {
      at->port = http_.bind_to_any_port(HostToBind(at->host));
    } else if (at && !http_.bind_to_port(HostToBind(at->host), at->port)) {
      at->port = -1;
    }
    if (!at || at->port < 0) {
      return Error(Reason::kInvalidValue, "cannot listen on ", Quoted(address),
                   ": it is in use, or is no HOST:PORT of this machine");
    }
    address_ = Format(*at);
    thread_ = std::jthread([this] { http_.listen_after_bind(); });
    http_.wait_until_ready();
    return absl::OkStatus();
  }

  const std::string& address() const override { return address_; }

 private:
  httplib::Server http_;
  std::string address_;
  std::jthread thread_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Admin>> Admin::Start(const std::string& address,
                                                    std::function<std::string()> metrics,
                                                    std::function<bool()> ready) {
  auto admin = std::make_unique<HttpAdmin>(std::move(metrics), std::move(ready));
  RETURN_IF_ERROR(admin->Listen(address));
  return admin;
}

absl::Status Probe(const std::string& address) {
  const std::optional<HostPort> at = ParseHostPort(address);
  if (!at) return Error(Reason::kInvalidValue, Quoted(address), " is no HOST:PORT");
  httplib::Client http(IsWildcard(at->host) ? "127.0.0.1" : at->host, at->port);
  http.set_connection_timeout(3);
  http.set_read_timeout(3);
  const httplib::Result answer = http.Get("/readyz");
  if (!answer) {
    return Error(Reason::kUnreachable, "no answer from ", address, ": ", to_string(answer.error()));
  }
  if (answer->status == httplib::OK_200) return absl::OkStatus();
  return Error(Reason::kUnreachable, address, " is not ready: HTTP status ", answer->status);
}

}  // namespace tensift::monitor
