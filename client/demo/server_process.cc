#include "client/demo/server_process.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <string_view>

#include "core/base/error.h"

namespace tensift {
namespace {

constexpr std::string_view kReady = "listening on ";

absl::Status CannotStart(const std::filesystem::path& program) {
  return Error(Reason::kUnreachable, "cannot start ", program.string(), ": ", std::strerror(errno));
}

std::vector<char*> EnvironmentWithoutSettings() {
  std::vector<char*> kept;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    if (!std::string_view(*variable).starts_with("TENSIFT_")) kept.push_back(*variable);
  }
  kept.push_back(nullptr);
  return kept;
}

std::string ReadLine(int descriptor) {
  std::string line;
  for (char c = 0; read(descriptor, &c, 1) == 1 && c != '\n';) line += c;
  return line;
}

}  // namespace

absl::StatusOr<std::unique_ptr<ServerProcess>> ServerProcess::Start(
    const std::filesystem::path& program, std::vector<std::string> flags,
    const std::string& listen) {
  flags.insert(flags.begin(), {program.string(), "--log-requests", "none", "--listen", listen});
  std::vector<char*> arguments;
  arguments.reserve(flags.size() + 1);
  for (std::string& word : flags) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  const std::vector<char*> environment = EnvironmentWithoutSettings();

  std::array<int, 2> ends{};
  if (access(program.c_str(), X_OK) != 0 || pipe2(ends.data(), O_CLOEXEC) != 0) {
    return CannotStart(program);
  }
  std::unique_ptr<ServerProcess> server(new ServerProcess);
  server->output_ = ends[0];
  server->pid_ = fork();
  if (server->pid_ == 0) {
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    dup2(ends[1], STDOUT_FILENO);
    execve(arguments[0], arguments.data(), environment.data());
    _exit(127);
  }
  close(ends[1]);
  if (server->pid_ < 0) return CannotStart(program);

  const std::string line = ReadLine(server->output_);
  if (!line.starts_with(kReady)) {
    return Error(Reason::kUnreachable, program.string(), " ended before it listened");
  }
  server->address_ = line.substr(kReady.size());
  return server;
}

void ServerProcess::Kill() const { kill(pid_, SIGKILL); }

ServerProcess::~ServerProcess() {
  if (pid_ > 0) {
    kill(pid_, SIGTERM);
    waitpid(pid_, nullptr, 0);
  }
  close(output_);
}

}  // namespace tensift
