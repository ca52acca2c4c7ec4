#include "server/monitor/metrics.h"

#include <array>
#include <chrono>
#include <map>
#include <mutex>
#include <tuple>
#include <type_traits>
#include <variant>

#include "prometheus/counter.h"
#include "prometheus/gauge.h"
#include "prometheus/histogram.h"
#include "prometheus/registry.h"
#include "prometheus/text_serializer.h"

namespace tensift::monitor {

using prometheus::Counter;
using prometheus::Family;
using prometheus::Gauge;
using prometheus::Histogram;

namespace {

// What Record::operation can be for a program.
template <class... Operations>
constexpr auto ProgramNames(std::type_identity<std::variant<Operations...>> /*operation*/) {
  return std::to_array<std::string_view>({Operations::kName..., Record::kNoSteps});
}

}  // namespace

struct Metrics::Families {
  // Prometheus hashes and copies the labels at each lookup, which would cost a small call more than
  // its kernel does. So each kind of call looks its series up once.
  struct Series {
    Counter& requests;
    Histogram& elapsed;
    Histogram* queued = nullptr;  // These two for calls that ran.
    Histogram* computing = nullptr;
  };

  template <class Kind>
  Family<Kind>& Add(const std::string& name, const std::string& help) {
    return prometheus::detail::Builder<Kind>()
        .Name("tensift_" + name)
        .Help(help)
        .Register(registry);
  }

  const Series& SeriesOf(std::string_view operation, const std::string& device,
                         std::string_view outcome) {
    static const Histogram::BucketBoundaries kSeconds = {1e-5, 3e-5, 1e-4, 3e-4, 1e-3, 3e-3, 0.01,
                                                         0.03, 0.1,  0.3,  1,    3,    10,   30};
    const std::tuple kind(operation, device, outcome);
    const std::lock_guard lock(mutex);
    if (const auto known = series.find(kind); known != series.end()) return known->second;

    const prometheus::Labels labels = {{"operation", std::string(operation)},
                                       {"device", device.empty() ? "none" : device}};
    prometheus::Labels with_status = labels;
    with_status["status"] = outcome;
    Series added{requests.Add(with_status), elapsed.Add(labels, kSeconds)};
    if (!device.empty() && outcome == Record::kOk) {
      added.queued = &queued.Add(labels, kSeconds);
      added.computing = &computing.Add(labels, kSeconds);
    }
    return series.emplace(kind, added).first->second;
  }

  void AddOutcomes(std::string_view operation, const std::string& device) {
    SeriesOf(operation, device, Record::kOk);
    // The reasons after kInternal arise mostly in clients.
    for (int reason = 0; reason <= static_cast<int>(Reason::kInternal); ++reason) {
      SeriesOf(operation, device, Name(static_cast<Reason>(reason)));
    }
  }

  // A watch mostly waits, so it counts neither as load nor in the times.
  Gauge& OpenLike(const Record& record) const { return record.is_watch() ? watches : calls; }

  std::mutex mutex;
  // By operation, device and outcome. Guarded by mutex.
  std::map<std::tuple<std::string_view, std::string, std::string_view>, Series> series;

  prometheus::Registry registry;

  Family<Counter>& requests = Add<Counter>("requests_total", "Calls that have ended.");
  Family<Histogram>& elapsed =
      Add<Histogram>("request_seconds", "Time from a call's arrival to its end.");
  Family<Histogram>& queued =
      Add<Histogram>("queue_seconds", "Time spent waiting for memory, a worker and tensors.");
  Family<Histogram>& computing = Add<Histogram>("compute_seconds", "Time spent running steps.");
  Counter& received = Add<Counter>("received_bytes_total", "Bytes in callers' messages.").Add({});
  Counter& sent = Add<Counter>("sent_bytes_total", "Bytes in the server's messages.").Add({});
  Gauge& calls = Add<Gauge>("requests_in_flight", "Calls in progress or waiting.").Add({});
  Gauge& watches = Add<Gauge>("watches", "Open watches.").Add({});

  Family<Gauge>& up = Add<Gauge>("device_up", "1 unless the device has failed.");
  Family<Gauge>& waiting = Add<Gauge>("requests_waiting", "Requests waiting for memory.");
  Family<Gauge>& memory_limit = Add<Gauge>("memory_limit_bytes", "The memory budget.");
  Family<Gauge>& memory_used =
      Add<Gauge>("memory_used_bytes", "Memory reserved by requests and resident tensors.");
  Family<Gauge>& store_limit = Add<Gauge>("store_limit_bytes", "What resident tensors may take.");
  Family<Gauge>& store_used = Add<Gauge>("store_used_bytes", "What resident tensors take.");
  Gauge& tensors = Add<Gauge>("store_tensors", "Resident tensors.").Add({});
  Gauge& damaged =
      Add<Gauge>("store_damaged_tensors", "Tensors on disk that are not served.").Add({});
  Gauge& data_dir_up =
      Add<Gauge>("data_dir_up", "0 once a sync of the data folder has failed.").Add({});
};

Metrics::Metrics(const runtime::Engine& engine)
    : engine_(engine), families_(std::make_unique<Families>()) {
  for (const std::string_view operation : ProgramNames(std::type_identity<Operation>())) {
    families_->AddOutcomes(operation, /*device=*/"");
    for (const std::unique_ptr<runtime::Device>& device : engine.devices()) {
      families_->AddOutcomes(operation, device->name());
    }
  }
}

Metrics::~Metrics() = default;

void Metrics::AddMethod(std::string_view name) { families_->AddOutcomes(name, /*device=*/""); }

void Metrics::BeginCall(const Record& record) { families_->OpenLike(record).Increment(); }

void Metrics::EndCall(const Record& record) {
  Families& all = *families_;
  using Seconds = std::chrono::duration<double>;
  const Families::Series& series =
      all.SeriesOf(record.operation, record.stats.device, record.outcome());
  series.requests.Increment();
  if (!record.is_watch()) series.elapsed.Observe(Seconds(record.elapsed).count());
  if (series.queued != nullptr) {
    series.queued->Observe(Seconds(record.stats.queue_time).count());
    series.computing->Observe(Seconds(record.stats.compute_time).count());
  }
  all.received.Increment(static_cast<double>(record.received_bytes));
  all.sent.Increment(static_cast<double>(record.sent_bytes));
  all.OpenLike(record).Decrement();
}

std::string Metrics::Scrape() {
  Families& all = *families_;
  for (const std::unique_ptr<runtime::Device>& device : engine_.devices()) {
    const auto set = [&](Family<Gauge>& family, int64_t value) {
      family.Add({{"device", device->name()}}).Set(static_cast<double>(value));
    };
    set(all.up, device->health().ok() ? 1 : 0);
    set(all.waiting, device->budget().waiting());
    set(all.memory_limit, device->budget().limit());
    set(all.memory_used, device->budget().used());
    set(all.store_limit, device->store_limit());
    set(all.store_used, device->stored_bytes());
  }
  all.tensors.Set(static_cast<double>(engine_.store().size()));
  const ServerInfo info = engine_.Info();
  all.damaged.Set(static_cast<double>(info.damaged_tensors));
  all.data_dir_up.Set(info.data_dir_fault.empty() ? 1 : 0);
  return prometheus::TextSerializer().Serialize(all.registry.Collect());
}

}  // namespace tensift::monitor
