// The server without its network: devices, memory and resident tensors.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "core/base/error.h"
#include "core/program/server_info.h"
#include "kernels/gpu.h"
#include "server/runtime/exporter.h"
#include "server/runtime/job.h"
#include "server/runtime/keeper.h"
#include "server/runtime/placement.h"
#include "server/runtime/pool.h"
#include "server/runtime/ticker.h"

namespace tensift::runtime {

struct EngineOptions {
  int workers = 1;
  int64_t memory_limit = kGiB;
  // Defaults to three quarters of the memory limit. Each GPU's is the same share of its own.
  std::optional<int64_t> store_limit;
  // For each namespace's resident tensors and kept values, over all devices.
  std::optional<int64_t> namespace_limit;
  Clock::duration max_compute_time = std::chrono::minutes(5);  // Zero for no limit.
  Clock::duration queue_timeout = std::chrono::seconds(30);
  // How long a kept value lasts unless it is renewed.
  Clock::duration lease_time = std::chrono::seconds(30);

  // The GPUs to use, or why there are none.
  absl::StatusOr<std::vector<std::unique_ptr<kernels::Gpu>>> gpus =
      Error(Reason::kDeviceUnavailable, "the server runs with --device cpu");
  bool prefer_gpu = false;
  int gpu_streams = 4;
  // On each GPU. Defaults to nine tenths of its memory.
  std::optional<int64_t> gpu_memory_limit;

  store::DataDirOptions data_dir;
  std::filesystem::path import_dir;  // Empty for none.

  store::Warn warn = [](std::string_view) {};
};

// Safe on any thread. It must outlive its jobs and their replies.
class Engine {
 public:
  static absl::StatusOr<std::unique_ptr<Engine>> Create(EngineOptions options);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine();

  // Loads the durable tensors, then the imported ones. Call it before any request.
  absl::Status Load();

  // Checks a program whose inputs have no elements yet, and picks its device. Holds no memory.
  // A refusal may tell of a resident tensor, and must then wait for `seen`.
  absl::StatusOr<std::shared_ptr<Job>> Prepare(Program program, Sender sender = {},
                                               store::Ticket* seen = nullptr);

  const std::vector<std::unique_ptr<Device>>& devices() const { return devices_.all; }
  const store::Store& store() const { return store_; }
  store::Store& store() { return store_; }
  store::Leases& leases() { return leases_; }
  store::DataDir& data_dir() { return data_dir_; }
  Keeper& keeper() { return *keeper_; }
  Exporter& exporter() { return *exporter_; }

  // All but the limits of a request, which are the caller's.
  ServerInfo Info() const;
  std::vector<NamespaceInfo> Namespaces(const store::NamespacePage& page) const;

 private:
  Engine(Devices devices, const EngineOptions& options);

  // Refuses what is certain not to fit, however long it waits.
  absl::Status CheckRoom(const ops::Plan& plan, const ops::Forecast& forecast,
                         Device& device) const;

  void Tick();

  // Each member outlives the buffers and threads of those below it.
  const Devices devices_;
  Pool pool_;
  Overhead overhead_;
  store::Store store_;
  store::Leases leases_;
  const store::Warn warn_;
  const std::filesystem::path import_dir_;
  store::DataDir data_dir_;
  const Host host_;
  std::optional<Keeper> keeper_;
  std::optional<Exporter> exporter_;
  std::set<const Device*> failed_;  // Those whose fault has been logged. The ticker's alone.
  std::optional<Ticker> ticker_;
};

}  // namespace tensift::runtime
