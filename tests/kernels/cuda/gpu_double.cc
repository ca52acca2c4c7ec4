#include "tests/kernels/cuda/gpu_double.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <utility>

#include "kernels/cuda/gpu_stream.h"
#include "kernels/cuda/launch.h"
#include "tests/ptx/card.h"

namespace tensift {

struct GpuDouble::State {
  std::mutex mutex;  // Guards `card`, and all that the driver holds.
  Card card;
};

namespace {

using kernels::cuda::Driver;
using kernels::cuda::Kernel;

struct Fifo;

// The first `length` tasks that a queue was ever given. An event is one of these.
struct Mark {
  Fifo* fifo = nullptr;
  int64_t length = 0;
};

struct Queued {
  Mark after;
  bool eager = false;  // Runs as soon as it may, rather than as late.
  std::function<void()> run = [] {};
};

struct Fifo {
  std::deque<Queued> tasks;
  int64_t finished = 0;
};

bool IsOver(Mark mark) { return mark.fifo == nullptr || mark.fifo->finished >= mark.length; }
Fifo& FifoOf(Driver::Queue queue) { return *reinterpret_cast<Fifo*>(queue); }
Mark& MarkOf(Driver::Event event) { return *reinterpret_cast<Mark*>(event); }

// Owns memory until it is dropped, or until the double goes.
class Blocks {
 public:
  ~Blocks() {
    for (const auto& [begin, bytes] : sizes_) std::free(begin);
  }

  void* New(int64_t bytes) {
    void* begin = nullptr;
    if (posix_memalign(&begin, 256, bytes) != 0) std::abort();
    sizes_[begin] = bytes;
    return std::memset(begin, ptx::kRubbish, bytes);
  }

  // Returns its size.
  int64_t Drop(void* begin) {
    const int64_t bytes = sizes_.extract(begin).mapped();
    std::free(begin);
    return bytes;
  }

 private:
  std::map<void*, int64_t> sizes_;
};

class DriverDouble final : public Driver {
 public:
  explicit DriverDouble(std::shared_ptr<GpuDouble::State> state)
      : state_(std::move(state)), card_(state_->card) {}

  absl::StatusOr<Queue> NewQueue() override {
    ASSIGN_OR_RETURN(const auto lock, Enter());
    ++card_.handles;
    return reinterpret_cast<Queue>(&fifos_.emplace_back());
  }

  absl::Status Delete(Queue) override { return DeleteHandle(); }

  absl::StatusOr<void*> Allocate(Queue queue, int64_t bytes) override {
    ASSIGN_OR_RETURN(const auto lock, Enter());
    if (bytes > card_.memory_bytes - card_.foreign_bytes - card_.used_bytes) {
      return Error(Reason::kMemoryLimit, "out of memory");
    }
    card_.used_bytes += bytes;
    card_.held_bytes = std::max(card_.held_bytes, card_.used_bytes);
    void* memory = blocks_.New(bytes);
    Push(queue, {.run = [=, this] { runner_.memory.Add(memory, bytes); }});
    return memory;
  }

  absl::Status Free(Queue queue, void* memory) override {
    ASSIGN_OR_RETURN(const auto lock, Enter());
    Push(queue, {.eager = true, .run = [=, this] {
                   if (!runner_.memory.Remove(memory)) return Fault();
                   card_.used_bytes -= blocks_.Drop(memory);
                 }});
    return absl::OkStatus();
  }

  absl::Status Trim(int64_t bytes) override {
    card_.while_trimming();
    ASSIGN_OR_RETURN(const auto lock, Enter());
    card_.held_bytes = std::clamp(bytes, card_.used_bytes, card_.held_bytes);
    return absl::OkStatus();
  }

  absl::StatusOr<void*> AllocatePinned(int64_t bytes) override {
    ASSIGN_OR_RETURN(const auto lock, Enter());
    card_.pinned_bytes += bytes;
    void* memory = blocks_.New(bytes);
    pinned_.Add(memory, bytes);
    return memory;
  }

  absl::Status FreePinned(void* memory) override {
    ASSIGN_OR_RETURN(const auto lock, Enter());
    pinned_.Remove(memory);
    card_.pinned_bytes -= blocks_.Drop(memory);
    return absl::OkStatus();
  }

  absl::Status Copy(Queue queue, const void* from, void* to, int64_t bytes) override {
    ASSIGN_OR_RETURN(const auto lock, Enter());
    Push(queue, {.run = [=, this] {
           const bool up = pinned_.Holds(from, bytes) && runner_.memory.Holds(to, bytes);
           const bool down = runner_.memory.Holds(from, bytes) && pinned_.Holds(to, bytes);
           if (!up && !down) return Fault();
           std::memcpy(to, from, bytes);
         }});
    return absl::OkStatus();
  }

  absl::StatusOr<int64_t> WorkspaceBytes(const Kernel& kernel) override {
    ASSIGN_OR_RETURN(const auto lock, Enter());
    const ptx::UsingCard here(runner_);
    size_t bytes = 0;
    if (kernels::cuda::MeasureWorkspace(kernel, bytes) != cudaSuccess) std::abort();
    return bytes;
  }

  absl::Status Launch(Queue queue, const Kernel& kernel) override {
    ASSIGN_OR_RETURN(const auto lock, Enter());
    Push(queue, {.run = [=, this] {
           if (card_.next_kernel_faults) return Fault();
           const ptx::UsingCard here(runner_);
           const cudaError_t error = kernels::cuda::LaunchKernel(kernel, {}, nullptr);
           cudaGetLastError();  // Or CUB would find it at this thread's next launch.
           if (runner_.fault) return Fault(runner_.fault->message);
           if (error != cudaSuccess) return Fault(cudaGetErrorName(error));
           ++card_.kernels;
         }});
    return absl::OkStatus();
  }

  absl::StatusOr<Event> NewEvent() override {
    ASSIGN_OR_RETURN(const auto lock, Enter());
    ++card_.handles;
    return reinterpret_cast<Event>(&marks_.emplace_back());
  }

  absl::Status Delete(Event) override { return DeleteHandle(); }

  absl::Status Record(Queue queue, Event event) override {
    ASSIGN_OR_RETURN(const auto lock, Enter());
    Fifo& fifo = FifoOf(queue);
    MarkOf(event) = {&fifo, fifo.finished + std::ssize(fifo.tasks)};
    return absl::OkStatus();
  }

  absl::Status Follow(Queue queue, Event event) override {
    ASSIGN_OR_RETURN(const auto lock, Enter());
    if (card_.plant != Plant::kEarlyFree) Push(queue, {.after = MarkOf(event), .eager = true});
    return absl::OkStatus();
  }

  absl::Status Wait(Event event) override {
    ASSIGN_OR_RETURN(const auto lock, Enter());
    ++card_.waits;
    if (card_.plant != Plant::kMissingWait) RunUpTo(MarkOf(event));
    RunEagerTasks();
    return poison_;
  }

 private:
  absl::StatusOr<std::unique_lock<std::mutex>> Enter() {
    std::unique_lock lock(state_->mutex);
    if (card_.calls++ == card_.failing_call) return Error(card_.failure, "an injected error");
    RETURN_IF_ERROR(poison_);
    return lock;
  }

  absl::Status DeleteHandle() {
    ASSIGN_OR_RETURN(const auto lock, Enter());
    --card_.handles;
    return absl::OkStatus();
  }

  void Fault(std::string_view cause = "an illegal memory access") {
    poison_ = Error(Reason::kDeviceFailed, cause);
  }

  void Push(Queue queue, Queued task) {
    FifoOf(queue).tasks.push_back(std::move(task));
    RunEagerTasks();
  }

  void RunUpTo(Mark mark) {
    while (!IsOver(mark)) {
      const Queued& task = mark.fifo->tasks.front();
      RunUpTo(task.after);
      if (poison_.ok()) task.run();
      mark.fifo->tasks.pop_front();
      ++mark.fifo->finished;
    }
  }

  void RunEagerTasks() {
    for (Fifo& fifo : fifos_) {
      while (!fifo.tasks.empty() && fifo.tasks.front().eager && IsOver(fifo.tasks.front().after)) {
        RunUpTo({&fifo, fifo.finished + 1});
      }
    }
  }

  const std::shared_ptr<GpuDouble::State> state_;
  Card& card_;
  std::list<Fifo> fifos_;
  std::list<Mark> marks_;
  Blocks blocks_;
  ptx::Card runner_;  // Its memory is the blocks that are live on the device.
  ptx::GlobalMemory pinned_;
  absl::Status poison_;
};

}  // namespace

GpuDouble::GpuDouble(const Card& card) : state_(std::make_shared<State>()) { state_->card = card; }

absl::StatusOr<std::unique_ptr<kernels::Gpu>> GpuDouble::Open() {
  return kernels::cuda::NewGpu(std::make_unique<DriverDouble>(state_), "test double",
                               card().memory_bytes);
}

Card GpuDouble::card() const {
  const std::lock_guard lock(state_->mutex);
  return state_->card;
}

void GpuDouble::SetForeignBytes(int64_t bytes) {
  const std::lock_guard lock(state_->mutex);
  state_->card.foreign_bytes = bytes;
}

void GpuDouble::FaultNextKernel() {
  const std::lock_guard lock(state_->mutex);
  state_->card.next_kernel_faults = true;
}

}  // namespace tensift
