#include "server/runtime/engine.h"

#include <algorithm>
#include <future>
#include <ranges>
#include <utility>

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
                 ", which is more than --memory-limit, ", FormatBytes(limit));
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

bool IsWithin(const std::filesystem::path& inner, const std::filesystem::path& outer) {
  std::error_code unreadable;  // Opening the folder will say so.
  const std::filesystem::path way =
      std::filesystem::relative(std::filesystem::absolute(inner), outer, unreadable);
  return !way.empty() && *way.begin() != "..";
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
      leases_(options.lease_time),
      host_{devices_.cpu(), pool_, store_, leases_, options.queue_timeout},
      warn_(options.warn),
      archive_(store_, devices_.cpu(), overhead_, options.warn),
      ticker_(std::in_place, [this] { Tick(); }) {}

// A worker may still be letting go of a finished job, and so of its buffers.
Engine::~Engine() {
  ticker_.reset();
  for (const auto& device : std::views::reverse(devices_.all)) device->StopWorkers();
}

absl::Status Engine::Load(const std::filesystem::path& data_dir,
                          const std::filesystem::path& import_dir) {
  if (!data_dir.empty() && !import_dir.empty() && IsWithin(data_dir, import_dir)) {
    return Error(Reason::kInvalidValue,
                 "--data-dir must lie outside --import-dir, which is never written");
  }
  return OnArchiveThread([&]() -> absl::Status {
    if (!data_dir.empty()) RETURN_IF_ERROR(Within("--data-dir", archive_.Restore(data_dir)));
    return import_dir.empty() ? absl::OkStatus()
                              : Within("--import-dir", archive_.Import(import_dir));
  });
}

absl::StatusOr<std::shared_ptr<Job>> Engine::Prepare(Program program) {
  for (const std::string& id : program.release) leases_.Release(program.name_space, id);
  ASSIGN_OR_RETURN(ops::Plan plan, ops::Plan::Of(std::move(program)));
  ASSIGN_OR_RETURN(store::Entries residents, store::Survey(store_, plan));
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
                               std::move(residents), std::move(recalled));
}

absl::Status Engine::CheckRoom(const ops::Plan& plan, const ops::Forecast& forecast,
                               const Device& device) const {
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

void Engine::Save(store::Key key, StillWanted still_wanted, Answer<Resident> answer) {
  archive_thread_.Submit(
      Workers::Lane::kExpress,
      [this, key = std::move(key), still_wanted = std::move(still_wanted),
       answer = std::move(answer)](int) mutable { answer(archive_.Save(key, still_wanted)); });
}

void Engine::Delete(store::Key key, std::optional<int64_t> if_version, StillWanted still_wanted,
                    Answer<store::Store::Held> answer) {
  archive_thread_.Submit(Workers::Lane::kExpress, [this, key = std::move(key), if_version,
                                                   still_wanted = std::move(still_wanted),
                                                   answer = std::move(answer)](int) mutable {
    answer(archive_.Delete(key, if_version, still_wanted));
  });
}

absl::Status Engine::SaveChanged() {
  return OnArchiveThread([this] { return archive_.SaveChanged(); });
}

ServerInfo Engine::Info() const {
  ServerInfo info{.version = std::string(Version()),
                  .simd_target = std::string(kernels::SimdTarget())};
  for (const std::unique_ptr<Device>& device : devices_.all) info.devices.push_back(device->Info());
  return info;
}

absl::Status Engine::OnArchiveThread(absl::FunctionRef<absl::Status()> work) {
  std::packaged_task<absl::Status(int)> task([work](int) { return work(); });
  std::future<absl::Status> result = task.get_future();
  archive_thread_.Submit(Workers::Lane::kExpress, std::move(task));
  return result.get();
}

void Engine::Tick() {
  const Clock::time_point stale = Clock::now() - kIdleBufferLife;
  pool_.Trim(stale);
  leases_.ReleaseLapsed(Clock::now());
  if (!store_.Expired().empty() && !expiry_queued_.exchange(true)) {
    archive_thread_.Submit(Workers::Lane::kExpress, [this](int) {
      archive_.DeleteExpired();
      expiry_queued_ = false;
    });
  }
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
