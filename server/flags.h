#pragma once

#include <string>
#include <variant>

#include "server/monitor/log.h"
#include "server/rpc/options.h"
#include "server/runtime/engine.h"

namespace tensift {

struct Settings {
  runtime::EngineOptions engine;
  rpc::Options rpc;
  monitor::LogOptions log;
  std::string admin_listen;
  bool probe = false;  // Ask a running server at `admin_listen`, and start none.
  std::string device = "auto";
  bool in_memory = false;
  rpc::Options::Duration drain_delay{};
  rpc::Options::Duration grace_period = std::chrono::seconds(20);
};

// The settings, from the flags and the TENSIFT_* variables. Or else the exit code, after help or a
// mistake has been printed.
std::variant<Settings, int> ParseFlags(int argc, char** argv);

}  // namespace tensift
