// Several results and writes as one request, which sees one version of each resident tensor and
// lands all its writes or none.
//
//   ProgramBuilder builder;
//   const Expr t = Load("t");
//   const std::string cleared = builder.Output(CountNonzero(t < 0));
//   builder.Store("t", SetItem(t, {t < 0}, 0));
//   ABSL_ASSIGN_OR_RETURN(const Program program, builder.Build());
//   ABSL_ASSIGN_OR_RETURN(const Reply reply, client.Run(program));  // reply.outputs.at(cleared)
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "core/program/expression.h"
#include "core/program/program.h"

namespace tensift {

struct StoreOptions {
  std::optional<int64_t> if_version;  // Refuse unless the tensor has this version.
  bool if_absent = false;             // Refuse if the tensor exists.
  // Delete the tensor after this long; zero means never. Unset keeps an existing tensor's time.
  std::optional<std::chrono::milliseconds> ttl;
  // Keep it off the disk. Unset, a tensor stays transient only if the value is computed from it.
  std::optional<bool> transient;
};

// Steps mean what they would if they ran in the order of the calls.
class ProgramBuilder {
 public:
  // Asks for a value, and returns its key in Reply::outputs.
  std::string Output(const Expr& value);
  // The same for its dtype and shape alone.
  std::string OutputShape(const Expr& value);

  // Makes `value` the next version of the resident tensor `name`.
  void Store(std::string name, const Expr& value, const StoreOptions& options = {});
  // Adds rows to the end of the resident tensor `name`. Reply::appended says where they landed.
  void Append(std::string name, const Expr& rows, std::optional<int64_t> if_version = {});

  // The program so far, or the first mistake in its expressions.
  absl::StatusOr<Program> Build() const;

 private:
  struct Named {
    Expr value;  // Keeps its identity from being reused.
    std::string name;
  };

  std::string AddOutput(const Expr& value, bool shape_only);
  // The name of `value` in the program. A new input is called after its `role`, such as "mask".
  std::string Add(const Expr& value, std::string_view role);
  std::string AddInput(const absl::StatusOr<Tensor>& tensor, std::string_view role);
  std::string AddStep(const Expr::Call& call);
  std::string FreshName(std::string_view stem);

  Program program_;
  absl::Status mistake_;
  std::map<const void*, Named> added_;
  std::map<std::string, std::string> loads_;  // The value's name, by resident tensor.
  std::map<std::string, int> stem_uses_;
};

}  // namespace tensift
