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
#include <set>
#include <string>
#include <string_view>
#include <utility>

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
  ProgramBuilder() = default;
  // Goes on after the steps of `start`.
  explicit ProgramBuilder(Program start);

  // The names of the inputs and the results in `start`, and the value that one of them has.
  const std::set<std::string>& given_names() const { return given_; }
  Expr Given(const std::string& name);

  // Asks for a value, and returns its key in Reply::outputs.
  std::string Output(const Expr& value);
  // The same for its dtype and shape alone.
  std::string OutputShape(const Expr& value);
  // The same under a name that nothing else has.
  void Output(const Expr& value, const std::string& name);

  // Adds the steps that `value` needs, whether or not anything uses it.
  void Compute(const Expr& value) { Add(value, "x"); }
  // The steps that are added from now on were written there.
  void SetPlace(TextPlace place) { place_ = place; }
  int64_t step_count() const { return std::ssize(program_.steps); }

  // Makes `value` the next version of the resident tensor `name`.
  void Store(std::string name, const Expr& value, const StoreOptions& options = {});
  // Adds rows to the end of the resident tensor `name`. Reply::appended says where they landed.
  void Append(std::string name, const Expr& rows, std::optional<int64_t> if_version = {});

  // The program so far, or the first mistake in its expressions.
  absl::StatusOr<Program> Build() const& { return Finish(program_); }
  absl::StatusOr<Program> Build() && { return Finish(std::move(program_)); }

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
  absl::StatusOr<Program> Finish(Program program) const;

  Program program_;
  absl::Status mistake_;
  std::map<const void*, Named> added_;
  std::map<std::string, std::string> loads_;        // The value's name, by resident tensor.
  std::multimap<const void*, std::string> inputs_;  // Their names, by the address of the elements.
  std::map<std::string, int> stem_uses_;
  std::set<std::string> given_;                 // The names of the values in `start`.
  std::set<std::string> wanted_;                // Those that outputs were given.
  std::map<std::string, std::string> renamed_;  // Steps that take one of those in the end.
  TextPlace place_;
};

}  // namespace tensift
