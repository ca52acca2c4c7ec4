#include <csignal>
#include <iostream>
#include <utility>

#include "absl/log/initialize.h"
#include "kernels/gpu.h"
#include "server/flags.h"
#include "server/rpc/server.h"
#include "server/runtime/engine.h"

namespace tensift {
namespace {

void Log(std::string_view message) { std::cerr << absl::StrCat("tensiftd: ", message, "\n"); }

absl::Status Serve(Settings settings) {
  // Blocked before any thread starts, so that only sigwait sees them.
  sigset_t stop_signals;
  sigemptyset(&stop_signals);
  sigaddset(&stop_signals, SIGINT);
  sigaddset(&stop_signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &stop_signals, nullptr);
  // These would end the process where a failed write should do.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);

  if (settings.device != "cpu") settings.engine.gpus = kernels::OpenGpus();
  settings.engine.prefer_gpu = settings.device == "cuda";
  if (settings.engine.prefer_gpu) {
    RETURN_IF_ERROR(Within("--device cuda", settings.engine.gpus.status()));
  }
  settings.engine.warn = Log;
  ASSIGN_OR_RETURN(const auto engine, runtime::Engine::Create(std::move(settings.engine)));
  RETURN_IF_ERROR(engine->Load(settings.data_dir, settings.import_dir));
  ASSIGN_OR_RETURN(const auto server, rpc::Server::Start(*engine, settings.rpc));
  std::cout << "listening on " << server->address() << '\n' << std::flush;

  int received = 0;
  sigwait(&stop_signals, &received);
  server->Stop(settings.grace_period);
  return engine->SaveChanged();
}

}  // namespace
}  // namespace tensift

int main(int argc, char** argv) {
  absl::InitializeLog();  // gRPC's own warnings.
  auto parsed = tensift::ParseFlags(argc, argv);
  if (const int* exit_code = std::get_if<int>(&parsed)) return *exit_code;
  const absl::Status status = tensift::Serve(std::get<tensift::Settings>(std::move(parsed)));
  if (!status.ok()) tensift::Log(status.message());
  return status.ok() ? 0 : 1;
}
