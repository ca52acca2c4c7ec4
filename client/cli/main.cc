// tensift, the command-line client. docs/cli.md is its manual.

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "absl/strings/str_format.h"
#include "client/cli/command_line.h"
#include "client/cli/commands.h"
#include "client/cli/exit_code.h"
#include "client/cli/options.h"
#include "client/cli/output.h"
#include "client/cli/session.h"

namespace tensift::cli {
namespace {

absl::Status Run(const Command& command, const Arguments& arguments) {
  if (arguments.output && std::ranges::count(command.options, &kOutput) > 0) {
    RETURN_IF_ERROR(CheckOutput(FileName::Parse(arguments.output->native())));
  }
  ASSIGN_OR_RETURN(Client client, CreateClient(arguments.client));
  Session session(arguments, std::move(client));
  return command.run(session);
}

absl::Status Main(std::vector<std::string> words) {
  std::vector<Command> commands = {EvalCommand()};
  for (Command& command : OperationCommands()) commands.push_back(std::move(command));
  for (Command& command : ServerCommands()) commands.push_back(std::move(command));
  for (Command& command : RequestCommands()) commands.push_back(std::move(command));
  commands.push_back(LoadtestCommand());

  ASSIGN_OR_RETURN(const auto parsed, ParseCommandLine(std::move(words), commands));
  if (const auto* invocation = std::get_if<Invocation>(&parsed)) {
    RETURN_IF_ERROR(Run(*invocation->command, invocation->arguments));
  } else {
    absl::PrintF("%s", std::get<std::string>(parsed));
  }
  if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return absl::OkStatus();
  return Error(Reason::kBadFile, "cannot write to standard output: ", std::strerror(errno));
}

}  // namespace
}  // namespace tensift::cli

int main(int argc, char** argv) {
  // gRPC would otherwise print its own account of each failure before ours.
  absl::InitializeLog();
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kFatal);
  const absl::Status status = tensift::cli::Main({argv + 1, argv + argc});
  if (!status.ok()) absl::FPrintF(stderr, "tensift: %s\n", status.message());
  return tensift::cli::ExitCode(status);
}
