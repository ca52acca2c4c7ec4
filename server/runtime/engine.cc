#include "server/runtime/engine.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "core/files/io.h"
#include "server/store/restore.h"
#include "server/store/transaction.h"

namespace tensift::runtime {
namespace {

// How long a device keeps a buffer that nobody has reused.
constexpr std::chrono::seconds kIdleBufferLife(10);

absl::StatusOr<Devices> OpenDevices(EngineOptions& options) {
  const int64_t limit = options.memory_limit;
  const int64_t store_limit = options.store_limit.value_or(limit / 4 * 3);
  if (store_limit > limit) {
    return Error(Reason::kInvalidValue, "--store-limit is ", FormatBytes(store_limit),
                 ", which is more than --memory-limit, ", FormatBytes(limit),
                 "; lower the one or raise the other");
  }
  Devices devices{.no_gpu = options.gpus.status(), .prefer_gpu = options.prefer_gpu};
  devices.all.push_back(Device::ForCpu({options.workers, limit, store_limit}));
  if (!options.gpus.ok()) return devices;

  const double store_share = static_cast<double>(store_limit) / static_cast<double>(limit);
  for (std::unique_ptr<kernels::Gpu>& gpu : *options.gpus) {
    const int64_t bytes = options.gpu_memory_limit.value_or(gpu->memory_bytes() / 10 * 9);
    const Device::Size size{options.gpu_streams, bytes, static_cast<int64_t>(bytes * store_share)};
    const int ordinal = static_cast<int>(devices.all.size()) - 1;
    devices.all.push_back(Device::ForGpu(ordinal, std::move(gpu), size));
  }
  return devices;
}

// A default folder may lie in a hidden one, such as ~/.local, which an import passes over.
bool IsImported(const store::DataDir& data_dir, const std::filesystem::path& import_dir) {
  std::error_code unreadable;  // Opening the folder will say so.
  const std::filesystem::path way =
      std::filesystem::relative(std::filesystem::absolute(data_dir.path()), import_dir, unreadable);
  const auto is_hidden = [](const auto& part) {
    return part != "." && part.native().starts_with('.');
  };
  if (way.empty() || *way.begin() == "..") return false;
  return !data_dir.is_default() || std::ranges::none_of(way, is_hidden);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Engine>> Engine::Create(EngineOptions options) {
  ASSIGN_OR_RETURN(Devices devices, OpenDevices(options));
  return std::unique_ptr<Engine>(new Engine(std::move(devices), options));
}

Engine::Engine(Devices devices, const EngineOptions& options)
    : devices_(std::move(devices)),
      pool_(devices_.cpu().budget()),
      overhead_(devices_.cpu(), pool_),
      store_(devices_.cpu(), options.namespace_limit),
      leases_(options.lease_time),
      warn_(options.warn),
      import_dir_(options.import_dir),
      data_dir_(options.data_dir, store_.versions(), warn_),
      host_{devices_.cpu(),          pool_, store_, data_dir_, leases_, options.queue_timeout,
            options.max_compute_time},
      keeper_(std::in_place, store_, data_dir_, warn_),
      exporter_(std::in_place, store_, data_dir_),
      ticker_(std::in_place, [this] { Tick(); }) {}

// A worker may still be letting go of a finished job, and so of its buffers.
Engine::~Engine() {
  ticker_.reset();
  exporter_.reset();
  keeper_.reset();
  for (const auto& device : std::views::reverse(devices_.all)) device->StopWorkers();
}

absl::Status Engine::Load() {
  if (data_dir_.is_durable() && !import_dir_.empty() && IsImported(data_dir_, import_dir_)) {
    return Error(Reason::kInvalidValue, "--data-dir, which is ", FormatPath(data_dir_.path()),
                 ", must lie outside --import-dir, which is never written");
  }
  const std::string_view folder = data_dir_.is_default() ? "the default data folder" : "--data-dir";
  RETURN_IF_ERROR(Within(folder, data_dir_.Start()));
  store::Journal* const journal = data_dir_.journal();
  std::vector<store::Place*> places;
  places.reserve(devices_.all.size());
  for (const std::unique_ptr<Device>& device : devices_.all) places.push_back(device.get());
  if (journal) {
    RETURN_IF_ERROR(Within(folder, store::Restore(*journal, store_, places, overhead_, warn_)));
  }
  if (!import_dir_.empty()) {
    RETURN_IF_ERROR(Within(
        "--import-dir", store::Import(import_dir_, journal, store_, *places[0], overhead_, warn_)));
  }
  keeper_->AllowFolds();
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<Job>> Engine::Prepare(Program program, Sender sender,
                                                     store::Ticket* seen) {
  for (const std::string& id : program.release) leases_.Release(program.name_space, id);
  ASSIGN_OR_RETURN(ops::Plan plan,
                   ops::Plan::Of(std::move(program), std::exchange(sender.loan, {})));
  absl::StatusOr<store::Entries> surveyed = store::Survey(store_, plan);
  if (seen) *seen = store::TicketOf(data_dir_, plan);
  ASSIGN_OR_RETURN(store::Entries residents, std::move(surveyed));
  ASSIGN_OR_RETURN(store::Recalled recalled, leases_.Recall(plan));
  ASSIGN_OR_RETURN(Outlook outlook, Outlook::Of(plan, HoldingsOf(residents, recalled, nullptr)));

  std::vector<const store::Entry*> used;
  for (const auto& [name, entry] : residents) used.push_back(&entry);
  for (const auto& [id, entry] : recalled) used.push_back(entry.get());
  ASSIGN_OR_RETURN(Device * device,
                   ChooseDevice(devices_, plan.program().device, outlook.forecast, used));
  if (std::ranges::any_of(used,
                          [&](const store::Entry* entry) { return entry->place != device; })) {
    ASSIGN_OR_RETURN(outlook, Outlook::Of(plan, HoldingsOf(residents, recalled, device)));
  }
  RETURN_IF_ERROR(WithWayOut(CheckRoom(plan, outlook.forecast, *device), plan, outlook.holdings));
  return std::make_shared<Job>(host_, *device, std::move(plan), std::move(outlook),
                               std::move(residents), std::move(recalled), std::move(sender));
}

absl::Status Engine::CheckRoom(const ops::Plan& plan, const ops::Forecast& forecast,
                               Device& device) const {
  for (const auto& [name, tensor] : forecast.stored) {
    RETURN_IF_ERROR(store_.CheckRoom({plan.program().name_space, name}, tensor, device));
  }
  if (!forecast.answer && forecast.least_bytes > device.capacity()) {
    return device.PastCapacity(forecast.least_bytes);
  }
  if (forecast.input_bytes > host_.cpu.capacity()) {
    return host_.cpu.PastCapacity(forecast.input_bytes);
  }
  return absl::OkStatus();
}

ServerInfo Engine::Info() const {
  ServerInfo info{
      .version = std::string(Version()),
      .simd_target = std::string(kernels::SimdTarget()),
      .data_dir = FormatPath(data_dir_.path()),
      .data_dir_fault = std::string(data_dir_.fault().message()),
      .damaged_tensors = data_dir_.damaged_tensors(),
      .namespace_limit_bytes = store_.namespace_limit().value_or(0),
      .max_compute_time = std::chrono::ceil<std::chrono::milliseconds>(host_.max_compute_time)};
  for (const std::unique_ptr<Device>& device : devices_.all) info.devices.push_back(device->Info());
  return info;
}

std::vector<NamespaceInfo> Engine::Namespaces(const store::NamespacePage& page) const {
  std::vector<NamespaceInfo> all = store_.Namespaces(page);
  for (NamespaceInfo& info : all) info.kept_values = leases_.CountIn(info.name);
  return all;
}

void Engine::Tick() {
  const Clock::time_point stale = Clock::now() - kIdleBufferLife;
  pool_.Trim(stale);
  leases_.ReleaseLapsed(Clock::now());
  exporter_->Tick();
  for (const std::unique_ptr<Device>& device : devices_.all) {
    device->budget().Sweep(device->capacity());
    device->Trim(stale);
    if (absl::Status health = device->health();
        !health.ok() && failed_.insert(device.get()).second) {
      warn_(absl::StrCat(device->name(), " takes no more requests: ", health.message()));
    }
  }
}

}  // namespace tensift::runtime
