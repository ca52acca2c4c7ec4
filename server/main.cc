#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <future>
#include <iostream>
#include <iterator>
#include <optional>
#include <thread>
#include <utility>

#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "absl/log/log_sink.h"
#include "absl/log/log_sink_registry.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "core/base/machine.h"
#include "core/files/io.h"
#include "core/text/address.h"
#include "kernels/gpu.h"
#include "server/file_watch.h"
#include "server/flags.h"
#include "server/monitor/admin.h"
#include "server/rpc/server.h"
#include "server/runtime/attachments.h"
#include "server/runtime/engine.h"

namespace tensift {
namespace {

// Sends the warnings of gRPC and Protobuf, which callers can provoke, through our log.
class LibrarySink : public absl::LogSink {
 public:
  explicit LibrarySink(monitor::Log& log) : log_(log) {
    absl::InitializeLog();
    absl::SetMinLogLevel(absl::LogSeverityAtLeast::kWarning);
    absl::SetStderrThreshold(absl::LogSeverityAtLeast::kFatal);
    absl::AddLogSink(this);
  }
  ~LibrarySink() override { absl::RemoveLogSink(this); }

  void Send(const absl::LogEntry& entry) override { log_.WarnOfStranger(entry.text_message()); }

 private:
  monitor::Log& log_;
};

// Call before any thread starts, so that these reach only sigwait.
sigset_t BlockSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGHUP, SIGINT, SIGTERM}) sigaddset(&signals, signal);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  // These would end the process where a failed write should do.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  return signals;
}

absl::StatusOr<std::unique_ptr<runtime::Engine>> CreateEngine(Settings& settings,
                                                              monitor::Log& log) {
  runtime::EngineOptions& options = settings.engine;
  if (settings.device != "cpu") options.gpus = kernels::OpenGpus();
  if (ReasonOf(options.gpus.status()) == Reason::kInvalidValue) return options.gpus.status();
  options.prefer_gpu = settings.device == "cuda";
  if (options.prefer_gpu) RETURN_IF_ERROR(Within("--device cuda", options.gpus.status()));
  if (settings.device == "auto" && !options.gpus.ok() && access("/dev/nvidiactl", F_OK) == 0) {
    log.Warn(Within("not using this machine's GPUs", options.gpus.status()).message());
  }
  options.warn = [&log](std::string_view message) { log.Warn(message); };
  return runtime::Engine::Create(std::move(options));
}

// Lowers the limit on connections until they cannot use up the process's file descriptors. With
// none left, writes fail and a new caller is neither served nor refused. Call it once the GPUs,
// which take many, are open.
absl::Status FitConnections(int64_t descriptor_limit, rpc::Options& options, monitor::Log& log) {
  // For the admin's 68 callers, gRPC itself, files, and connections that are being refused.
  constexpr int64_t kReserve = 128;
  std::error_code ignored;
  const int64_t kept =
      kReserve + std::distance(std::filesystem::directory_iterator("/proc/self/fd", ignored), {});
  // gRPC counts each listening address apart, and a name may have one of each family.
  const std::optional<HostPort> at = ParseHostPort(options.listen);
  const bool is_name =
      at && !absl::StrContains(at->host, ':') && std::ranges::any_of(at->host, absl::ascii_isalpha);
  const int64_t room = (descriptor_limit - kept) / (is_name ? 2 : 1);
  options.shares_memory = room >= options.max_connections + runtime::Attachments::kMost;
  if (room >= options.max_connections) return absl::OkStatus();
  const std::string cause =
      absl::StrCat("the hard limit on open files (ulimit -Hn) is ", descriptor_limit,
                   ", and the server keeps ", kept, " for itself");
  if (room < 1)
    return Error(Reason::kLimitExceeded, "no connection fits: ", cause, "; raise that limit");
  log.Warn(absl::StrCat("lowered --max-connections to ", room, ": ", cause));
  options.max_connections = static_cast<int>(room);
  return absl::OkStatus();
}

// Keeps the tokens fresh until SIGINT or SIGTERM comes, and returns which.
int AwaitStop(const sigset_t& signals, FileWatch& tokens, rpc::Server& server, monitor::Log& log) {
  constexpr timespec kPollPeriod{.tv_sec = 2};
  while (true) {
    const int signal = sigtimedwait(&signals, nullptr, &kPollPeriod);
    if (signal == SIGINT || signal == SIGTERM) return signal;
    if (signal != SIGHUP && !tokens.HasSettledAnew()) continue;
    tokens.MarkRead();
    const absl::Status status = server.ReadTokens();
    status.ok() ? log.Info("reloaded any tokens")
                : log.Warn(Within("kept the old tokens", status).message());
  }
}

// Returns only if the server cannot start.
absl::Status Serve(Settings& settings, const sigset_t& signals, monitor::Log& log) {
  const std::filesystem::path& folder = settings.engine.data_dir.path;
  log.Info(folder.empty() ? "keeping tensors in memory only; a stop loses them"
                          : "keeping tensors in " + FormatPath(absolute(folder)));
  const int64_t descriptor_limit = RaiseDescriptorLimit();
  ASSIGN_OR_RETURN(const auto engine, CreateEngine(settings, log));
  RETURN_IF_ERROR(FitConnections(descriptor_limit, settings.rpc, log));
  monitor::Metrics metrics(*engine);
  FileWatch tokens(settings.rpc.token_file);
  ASSIGN_OR_RETURN(const auto server, rpc::Server::Create(settings.rpc, *engine, log, metrics));
  std::unique_ptr<monitor::Admin> admin;
  if (!settings.admin_listen.empty()) {
    ASSIGN_OR_RETURN(admin, monitor::Admin::Start(
                                settings.admin_listen, [&] { return metrics.Scrape(); },
                                [&] { return server->ready(); }));
    log.Info(absl::StrCat("admin on ", admin->address()));
  }
  RETURN_IF_ERROR(engine->Load());
  if (engine->data_dir().is_durable()) {
    log.Info(absl::StrCat("tensors loaded: ", engine->store().size()));
  }
  ASSIGN_OR_RETURN(const std::string address, server->Listen());
  log.Flush();  // Whoever waits for the next line can then read what was not loaded.
  std::cout << "listening on " << address << '\n' << std::flush;

  const int signal = AwaitStop(signals, tokens, *server, log);
  if (signal == SIGTERM && settings.drain_delay.count() > 0) {
    log.Info("draining");
    server->Drain();
    std::this_thread::sleep_for(settings.drain_delay);
  }
  // gRPC cancels the calls on time, but may then wait long for a socket that nobody reads. Nor
  // should the exit wait for the admin's callers or the log's reader, so it skips the destructors.
  const auto stopped = std::async(std::launch::async, [&] { server->Stop(settings.grace_period); });
  stopped.wait_for(settings.grace_period + std::chrono::seconds(1));
  // Every answered write is durable already. This only spares the next start some work.
  const auto tidied = std::async(std::launch::async, [&] {
    if (store::Journal* journal = engine->data_dir().journal()) journal->Close().IgnoreError();
  });
  tidied.wait_for(std::chrono::seconds(1));
  log.Flush();
  std::_Exit(0);
}

}  // namespace
}  // namespace tensift

int main(int argc, char** argv) {
  auto parsed = tensift::ParseFlags(argc, argv);
  if (const int* exit_code = std::get_if<int>(&parsed)) return *exit_code;
  auto& settings = std::get<tensift::Settings>(parsed);
  if (settings.probe) {
    const absl::Status ready = tensift::monitor::Probe(settings.admin_listen);
    if (!ready.ok()) std::cerr << ready.message() << '\n';
    return ready.ok() ? 0 : 1;
  }

  const sigset_t signals = tensift::BlockSignals();
  tensift::monitor::Log log(settings.log);
  const tensift::LibrarySink sink(log);
  log.Fail(tensift::Serve(settings, signals, log).message());
  return 1;
}
