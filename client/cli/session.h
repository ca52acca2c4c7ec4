#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "client/cli/arguments.h"
#include "client/cli/operands.h"
#include "client/cpp/client.h"

namespace tensift::cli {

// One run of a command: its operands in, and its result out. Operands go by their names in the
// command's usage, such as "MASK"; a bad one fails the request that uses it before it is sent.
class Session {
 public:
  Session(const Arguments& arguments, Client client);

  const Arguments& arguments() const { return arguments_; }
  const Client& client() const { return client_; }

  bool Has(std::string_view name) const { return arguments_.operands.contains(name); }
  const std::string& Text(std::string_view name) const { return arguments_.operands.at(name); }

  // An operand as it stands.
  Expr Plain(std::string_view name);
  // The operand MASK. A list without elements is bool, although np.array would make it float64.
  Expr Mask();
  // The tensor to work on. A literal takes --dtype.
  Expr Data(std::string_view name);
  // One side of an elementwise operation. A list takes --dtype, and a number stays weak.
  Expr Side(std::string_view name);
  // What is written into `x`. As in NumPy, a list takes x's dtype and is refused if it does not
  // fit.
  Expr ValueFor(const Expr& x, std::string_view name);
  absl::StatusOr<Index<Expr>> IndexOf(std::string_view name);
  // A text, with the variables of --param. It may write.
  absl::StatusOr<Program> ProgramOf(std::string_view name);
  // For a command that gives --dtype a meaning of its own.
  std::optional<DType> TakeDType();

  // Prints `result`, or writes it to the output file. `subject` is the operand of which it is a
  // changed version: if one is a member of that file, the result takes its place.
  absl::Status Deliver(const Expr& result, const std::optional<Expr>& subject = {});
  // The same for a changed `x`, but if x is a resident tensor the change is made on the server.
  absl::Status Update(const Expr& x, const Expr& changed);
  absl::Status Store(const std::string& name, const Expr& value);
  absl::Status Append(const std::string& name, const Expr& rows);
  // Delivers `value` again and again.
  absl::Status Watch(const Expr& value);

  // Where the result goes, if not to standard output.
  absl::StatusOr<std::optional<FileName>> ChooseOutput(const std::optional<Expr>& subject) const;
  absl::StatusOr<Reply> Run(const Program& program);

 private:
  Expr Typed(std::string_view name, std::optional<DType> dtype);
  absl::Status CheckDTypeIsUsed() const;

  const Arguments& arguments_;
  Client client_;
  Operands operands_;
  bool dtype_taken_ = false;
};

// "points: float32 (1000, 3), version 7"
std::string Summary(const Resident& resident);

}  // namespace tensift::cli
