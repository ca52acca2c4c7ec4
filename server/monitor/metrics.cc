#include "server/monitor/metrics.h"

#include <chrono>
#include <map>
#include <mutex>
#include <tuple>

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

  const Series& SeriesOf(const Record& record) {
    static const Histogram::BucketBoundaries kSeconds = {1e-5, 3e-5, 1e-4, 3e-4, 1e-3, 3e-3, 0.01,
                                                         0.03, 0.1,  0.3,  1,    3,    10,   30};
    const std::string& device = record.stats.device;
    const std::tuple kind(record.operation, device, record.outcome());
    const std::lock_guard lock(mutex);
    if (const auto known = series.find(kind); known != series.end()) return known->second;

    const prometheus::Labels labels = {{"operation", std::string(record.operation)},
                                       {"device", device.empty() ? "none" : device}};
    prometheus::Labels with_status = labels;
    with_status["status"] = record.outcome();
    Series added{requests.Add(with_status), elapsed.Add(labels, kSeconds)};
    if (!device.empty() && record.status.ok()) {
      added.queued = &queued.Add(labels, kSeconds);
      added.computing = &computing.Add(labels, kSeconds);
    }
    return series.emplace(kind, added).first->second;
  }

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

  Family<Gauge>& up = Add<Gauge>("device_up", "1 unless the device has failed.");
  Family<Gauge>& waiting = Add<Gauge>("requests_waiting", "Requests waiting for memory.");
  Family<Gauge>& memory_limit = Add<Gauge>("memory_limit_bytes", "The memory budget.");
  Family<Gauge>& memory_used =
      Add<Gauge>("memory_used_bytes", "Memory reserved by requests and resident tensors.");
  Family<Gauge>& store_limit = Add<Gauge>("store_limit_bytes", "What resident tensors may take.");
  Family<Gauge>& store_used = Add<Gauge>("store_used_bytes", "What resident tensors take.");
  Gauge& tensors = Add<Gauge>("store_tensors", "Resident tensors.").Add({});
};

Metrics::Metrics() : families_(std::make_unique<Families>()) {}

Metrics::~Metrics() = default;

void Metrics::BeginCall() { families_->calls.Increment(); }

void Metrics::EndCall(const Record& record) {
  Families& all = *families_;
  using Seconds = std::chrono::duration<double>;
  const Families::Series& series = all.SeriesOf(record);
  series.requests.Increment();
  series.elapsed.Observe(Seconds(record.elapsed).count());
  if (series.queued != nullptr) {
    series.queued->Observe(Seconds(record.stats.queue_time).count());
    series.computing->Observe(Seconds(record.stats.compute_time).count());
  }
  all.received.Increment(static_cast<double>(record.received_bytes));
  all.sent.Increment(static_cast<double>(record.sent_bytes));
  all.calls.Decrement();
}

std::string Metrics::Scrape(const runtime::Engine& engine) {
  Families& all = *families_;
  for (const std::unique_ptr<runtime::Device>& device : engine.devices()) {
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
  all.tensors.Set(static_cast<double>(engine.store().size()));
  return prometheus::TextSerializer().Serialize(all.registry.Collect());
}

}  // namespace tensift::monitor
