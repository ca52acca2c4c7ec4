// The C++ client of a tensift server. docs/cpp.md is its manual.
//
//   ABSL_ASSIGN_OR_RETURN(const Client client, Client::Create({.address = "localhost:50051"}));
//   ABSL_ASSIGN_OR_RETURN(const Tensor kept, client.Evaluate(MaskedSelect(x, mask)));
//
// ReasonOf(status) says why a call failed.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cpp/options.h"
#include "core/base/error.h"
#include "core/language/compile.h"
#include "core/program/activity.h"
#include "core/program/expression.h"
#include "core/program/numpy.h"
#include "core/program/program.h"
#include "core/program/program_builder.h"
#include "core/program/server_info.h"

namespace tensift {

class Connection;

struct Appended {
  Resident tensor;  // As it is now.
  RowRange rows;
};

// Follows a program's answers. It holds nothing on the server between two calls of Next.
class Watcher {
 public:
  // The first call answers at once. A later one waits until a tensor that the program reads has
  // another version than in the last answer, and gives the newest state. That wait outlasts a
  // restart of the server, and has no timeout but that of `options`. After a failure, call it again
  // or drop the watcher.
  absl::StatusOr<Reply> Next(const CallOptions& options = {});

 private:
  friend class Client;

  Watcher(std::shared_ptr<const Connection> connection, Program program)
      : connection_(std::move(connection)), program_(std::move(program)) {}

  std::shared_ptr<const Connection> connection_;
  Program program_;
  VersionMap seen_;
};

// What an import does with one member of a file.
struct Imported {
  // As it is stored. In a dry run it has no version or device.
  Resident tensor;
  std::optional<Resident> replaced;
};

// Any number of threads may call at once. Copies share one connection.
class Client {
 public:
  // Checks the options. The first call connects, and fails with Reason::kUnreachable if it cannot.
  static absl::StatusOr<Client> Create(ClientOptions options = {});

  // Memory that a server at a unix: address reads and writes in place, or else the heap's. Allocate
  // inputs from it, and name it as CallOptions::allocator, and no elements are copied on this side.
  // Its buffers may outlive the client. A forked child cannot use them.
  Allocator& shared_memory() const;

  // Computes an expression in one request.
  absl::StatusOr<Tensor> Evaluate(const Expr& value, const CallOptions& options = {}) const;

  // The same, but only the dtype and shape come back.
  absl::StatusOr<Tensor> EvaluateShape(const Expr& value, const CallOptions& options = {}) const;

  // Runs a text, as in Eval("@points[@points[:, 2] > z]", {{"z", 0.5}}). ResultsOf(reply) gives
  // its last expression.
  absl::StatusOr<Reply> Eval(std::string text, const Variables& variables = {},
                             TextOptions text_options = {}, const CallOptions& options = {}) const;

  // Makes `value` the next version of the resident tensor `name`. If `value` loads that tensor, no
  // other write comes between the two.
  absl::StatusOr<Resident> Put(const std::string& name, const Expr& value,
                               const StoreOptions& store = {},
                               const CallOptions& options = {}) const;

  // Adds rows to the end of the resident tensor's first axis. They are cast to its dtype.
  absl::StatusOr<Appended> Append(const std::string& name, const Expr& rows,
                                  std::optional<int64_t> if_version = {},
                                  const CallOptions& options = {}) const;

  // Runs a program in the client's namespace and, unless it names a device, on the client's.
  // Inputs are sent from where they lie, so they must not change during the call.
  absl::StatusOr<Reply> Run(Program program, const CallOptions& options = {}) const;

  // These two send nothing yet. Inputs may take 2 MiB, and must not change while the watcher
  // lives. An expression's output is called "result".
  absl::StatusOr<Watcher> Watch(const Expr& value) const;
  absl::StatusOr<Watcher> Watch(Program program) const;

  // Writes resident tensors, as of one moment, to a .safetensors or .npz
  // file. That appears whole or not at all, in the place of any that was there.
  absl::StatusOr<std::vector<Resident>> Export(const std::filesystem::path& path,
                                               const ExportOptions& which = {},
                                               const CallOptions& options = {}) const;

  // Stores each tensor of a file under its name. It checks the whole file first, and refuses with
  // Reason::kAlreadyExists if a name is taken. A large file takes several requests.
  absl::StatusOr<std::vector<Imported>> Import(const std::filesystem::path& path,
                                               const ImportOptions& import = {},
                                               const CallOptions& options = {}) const;

  absl::StatusOr<ServerInfo> Info(const CallOptions& options = {}) const;

  // The resident tensors whose names start with `prefix`, in the order of their names.
  absl::StatusOr<std::vector<Resident>> List(std::string_view prefix = "",
                                             const CallOptions& options = {}) const;

  absl::StatusOr<Resident> Describe(std::string_view name, const CallOptions& options = {}) const;

  // Returns the tensor as it was.
  absl::StatusOr<Resident> Delete(std::string_view name, std::optional<int64_t> if_version = {},
                                  const CallOptions& options = {}) const;

  // Leaves the tensor as one safetensors file in the server's data folder, for other tools.
  absl::StatusOr<Resident> Save(std::string_view name, const CallOptions& options = {}) const;

  // The calls that are running or waiting, oldest first: the token's own, and all in its
  // namespaces.
  absl::StatusOr<std::vector<RequestInfo>> Requests(const CallOptions& options = {}) const;

  // Ends one of those, whose caller gets Reason::kStopped. Returns it as it was.
  absl::StatusOr<RequestInfo> Cancel(std::string_view id, const CallOptions& options = {}) const;

  // Those of the token's namespaces that hold anything, in the order of their names.
  absl::StatusOr<std::vector<NamespaceInfo>> Namespaces(const CallOptions& options = {}) const;

 private:
  explicit Client(std::shared_ptr<const Connection> connection)
      : connection_(std::move(connection)) {}

  void AddDefaults(Program& program) const;

  std::shared_ptr<const Connection> connection_;
};

}  // namespace tensift
