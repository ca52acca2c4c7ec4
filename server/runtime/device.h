#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "core/program/server_info.h"
#include "kernels/gpu.h"
#include "server/runtime/budget.h"
#include "server/runtime/workers.h"
#include "server/store/place.h"

namespace tensift::runtime {

// The CPU or one GPU, with its memory budget and its worker streams.
class Device : public store::Place {
 public:
  struct Size {
    int workers;
    int64_t memory_limit;
    int64_t store_limit;
  };

  static std::unique_ptr<Device> ForCpu(const Size& size);
  // A card that cannot be used keeps its number, and its health says why.
  static std::unique_ptr<Device> ForGpu(int ordinal, std::unique_ptr<kernels::Gpu> gpu,
                                        const Size& size);

  bool is_gpu() const final { return gpu_ != nullptr; }
  Budget& budget() { return budget_; }
  Workers& workers() { return *workers_; }
  // Threads that put requests on the disk and then make their patches. They wait for the disk,
  // which a worker must not.
  Workers& scribes() { return *scribes_; }
  int worker_count() const { return worker_count_; }

  // The stream that a GPU's worker or scribe drives.
  kernels::Stream& stream(int worker) { return *streams_[worker]; }

  // The most memory that one request could get, if it waited for every other.
  int64_t capacity() const { return budget_.limit() - held_bytes(); }
  // The refusal for a request that needs more.
  absl::Status PastCapacity(int64_t bytes) const;

  absl::Status health() const { return gpu_ && opened_.ok() ? gpu_->health() : opened_; }
  // As kernels::Gpu::Trim, within the budget.
  void Trim(Clock::time_point cutoff);
  DeviceInfo Info() const;

  void Charge(int64_t bytes) override;
  int64_t FootprintOf(int64_t bytes) const override;
  int64_t CapacityOf(const Buffer& buffer) const override;
  absl::StatusOr<Tensor> ToHost(Tensor tensor, Allocator& host) override;
  absl::StatusOr<Buffer> Allocate(int64_t bytes, Allocator& host) override;
  std::unique_ptr<store::Canvas> CanvasOf(const Buffer& buffer) override;

  // Finishes the queued tasks. Nothing may be submitted afterwards.
  void StopWorkers() {
    scribes_.reset();
    workers_.reset();
  }

  // The forecast work, in bytes, of the requests that are queued or running here.
  std::atomic<double> backlog = 0;

 private:
  class GpuCanvas;

  Device(std::string name, std::unique_ptr<kernels::Gpu> gpu, const Size& size);

  absl::Status OpenStreams();

  const std::unique_ptr<kernels::Gpu> gpu_;
  absl::Status opened_;
  const int worker_count_;
  int thread_count_;  // Of the workers and the scribes.
  Budget budget_;
  std::vector<std::unique_ptr<kernels::Stream>> streams_;

  std::mutex export_mutex_;
  // Guarded by export_mutex_. Serves threads that are not this GPU's workers.
  std::unique_ptr<kernels::Stream> export_stream_;

  std::unique_ptr<Workers> workers_;
  std::unique_ptr<Workers> scribes_;
};

}  // namespace tensift::runtime
