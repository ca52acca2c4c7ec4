#pragma once

#include <memory>
#include <string>

#include "server/monitor/record.h"
#include "server/runtime/engine.h"

namespace tensift::monitor {

// The Prometheus metrics that docs/operations.md lists. Safe on any thread.
class Metrics {
 public:
  Metrics();
  ~Metrics();

  // Each call is begun once and ended once.
  void BeginCall();
  void EndCall(const Record& record);

  // All of them in the text format, with the engine's gauges as they are now.
  std::string Scrape(const runtime::Engine& engine);

 private:
  struct Families;

  const std::unique_ptr<Families> families_;
};

}  // namespace tensift::monitor
