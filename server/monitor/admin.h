#pragma once

#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"

namespace tensift::monitor {

// /metrics, /livez and /readyz over plain HTTP, for scrapers and probes that cannot speak TLS.
class Admin {
 public:
  // `address` is HOST:PORT, where 0.0.0.0 and [::] each mean both IPv4 and IPv6. The functions are
  // called on the admin's own threads.
  static absl::StatusOr<std::unique_ptr<Admin>> Start(const std::string& address,
                                                      std::function<std::string()> metrics,
                                                      std::function<bool()> ready);
  virtual ~Admin() = default;

  // With the port filled in.
  virtual const std::string& address() const = 0;
};

// OK if the Admin at `address` answers that its server is ready.
absl::Status Probe(const std::string& address);

}  // namespace tensift::monitor
