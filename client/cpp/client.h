// The C++ client of a tensift server. docs/cpp.md is its manual.
//
//   ABSL_ASSIGN_OR_RETURN(const Client client, Client::Create({.address = "localhost:50051"}));
//   ABSL_ASSIGN_OR_RETURN(const Tensor kept, client.Evaluate(MaskedSelect(x, mask)));
//
// ReasonOf(status) says why a call failed.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cpp/options.h"
#include "core/base/error.h"
#include "core/program/expression.h"
#include "core/program/program.h"
#include "core/program/program_builder.h"
#include "core/program/server_info.h"

namespace tensift {

class Connection;

// Any number of threads may call at once. Copies share one connection.
class Client {
 public:
  // Checks the options. The first call connects, and fails with Reason::kUnreachable if it cannot.
  static absl::StatusOr<Client> Create(ClientOptions options = {});

  // Computes an expression in one request.
  absl::StatusOr<Tensor> Evaluate(const Expr& value, const CallOptions& options = {}) const;

  // The same, but only the dtype and shape come back.
  absl::StatusOr<Tensor> EvaluateShape(const Expr& value, const CallOptions& options = {}) const;

  // Makes `value` the next version of the resident tensor `name`. If `value` loads that tensor, no
  // other write comes between the two.
  absl::StatusOr<Resident> Put(const std::string& name, const Expr& value,
                               const StoreOptions& store = {},
                               const CallOptions& options = {}) const;

  // Runs a program in the client's namespace and, unless it names a device, on the client's.
  // Inputs are sent from where they lie, so they must not change during the call.
  absl::StatusOr<Reply> Run(Program program, const CallOptions& options = {}) const;

  absl::StatusOr<ServerInfo> Info(const CallOptions& options = {}) const;

  // The resident tensors whose names start with `prefix`, in the order of their names.
  absl::StatusOr<std::vector<Resident>> List(std::string_view prefix = "",
                                             const CallOptions& options = {}) const;

  absl::StatusOr<Resident> Describe(std::string_view name, const CallOptions& options = {}) const;

  // Returns the tensor as it was.
  absl::StatusOr<Resident> Delete(std::string_view name, std::optional<int64_t> if_version = {},
                                  const CallOptions& options = {}) const;

  // Returns once the tensor is durable in the server's data folder.
  absl::StatusOr<Resident> Save(std::string_view name, const CallOptions& options = {}) const;

 private:
  explicit Client(std::shared_ptr<const Connection> connection)
      : connection_(std::move(connection)) {}

  std::shared_ptr<const Connection> connection_;
};

}  // namespace tensift
