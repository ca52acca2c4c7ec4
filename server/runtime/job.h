#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>

#include "absl/functional/any_invocable.h"
#include "core/program/program.h"
#include "kernels/cpu/cpu_stream.h"
#include "server/ops/rehearse.h"
#include "server/runtime/account.h"
#include "server/runtime/device.h"
#include "server/store/leases.h"
#include "server/store/store.h"

namespace tensift::runtime {

// What every job of one engine works with.
struct Host {
  Device& cpu;
  Allocator& memory;
  store::Store& store;
  store::Leases& leases;
  Clock::duration queue_timeout;
};

// One request on its way through the server: Admit, fill the inputs, Run. Drop it at any point
// between those, and all that it held is free. A callback runs exactly once, on any thread, and
// perhaps before the call returns.
class Job : public std::enable_shared_from_this<Job>, private kernels::Threads {
 public:
  // The last chance to refuse a request that writes, given its outputs. Nothing is stored before.
  using BeforeCommit = std::function<absl::Status(const TensorMap&)>;
  using Done = absl::AnyInvocable<void(absl::StatusOr<Reply>)>;

  // Engine::Plan makes jobs.
  Job(const Host& host, Device& device, Program program, ops::Forecast forecast,
      store::Entries residents, store::Recalled recalled);

  // Waits for memory, then gives a buffer to each input whose elements are read. `transit_bytes` is
  // what the caller holds at a time while it fills them.
  void Admit(int64_t transit_bytes, absl::AnyInvocable<void(absl::Status)> admitted);

  // Keep no handle to an input's buffer past Run, or steps will copy it instead of reusing it.
  const Program& program() const { return program_; }

  const std::string& device() const { return device_.name(); }

  // Holds as much of the budget as a reply in ENCODING_LISTS could take. Needs an admitted job.
  absl::StatusOr<Buffer> ReserveForLists();

  void Run(BeforeCommit before_commit, Done done);

  // Ends the job soon with kCancelled, unless it has begun to write a resident tensor. Any thread.
  void Cancel();

 private:
  absl::Status ParallelFor(int64_t count, absl::FunctionRef<void(int64_t)> piece) override;

  int64_t Reservation(int64_t transit_bytes) const;
  absl::Status AllocateInputs();
  void Start(int worker);
  void Finish(int worker);
  absl::StatusOr<Reply> Compute(int worker);
  absl::StatusOr<Reply> Transact(kernels::Stream& stream, Allocator& device_memory);
  absl::Status Seal(const TensorMap& outputs);
  bool stopped() const { return cancelled_ && !sealed_; }
  Workers::Lane lane() const;

  const Host& host_;
  Device& device_;
  Program program_;
  const ops::Forecast forecast_;
  const store::Entries residents_;  // As they were when the job was planned.
  store::Recalled recalled_;

  std::optional<Account> account_;  // Of host memory.
  std::optional<store::Claim> claim_;
  BeforeCommit before_commit_;
  Done done_;

  Clock::time_point waiting_since_;
  Clock::duration queued_{};
  std::atomic<bool> cancelled_ = false;
  bool sealed_ = false;  // Past the point of no return.
};

}  // namespace tensift::runtime
