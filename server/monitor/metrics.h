#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "server/monitor/record.h"
#include "server/runtime/engine.h"

namespace tensift::monitor {

// The Prometheus metrics that docs/operations.md lists. Safe on any thread.
//
// Each series exists, at zero, before its first call: Prometheus takes a rate from the difference
// between two samples, so it would miss the calls in a series' first sample.
class Metrics {
 public:
  // Adds the series of every operation on each of the engine's devices. The engine must outlive
  // the metrics.
  explicit Metrics(const runtime::Engine& engine);
  ~Metrics();

  // Adds the series of an RPC, whose name must outlive the metrics.
  void AddMethod(std::string_view name);

  // Each call is begun once and ended once.
  void BeginCall(const Record& record);
  void EndCall(const Record& record);

  // All of them in the text format, with the engine's gauges as they are now.
  std::string Scrape();

 private:
  struct Families;

  const runtime::Engine& engine_;
  const std::unique_ptr<Families> families_;
};

}  // namespace tensift::monitor
