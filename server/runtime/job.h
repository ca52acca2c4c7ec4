#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>

#include "absl/functional/any_invocable.h"
#include "core/base/units.h"
#include "core/program/program.h"
#include "kernels/cpu/cpu_stream.h"
#include "server/runtime/account.h"
#include "server/runtime/device.h"
#include "server/runtime/inputs.h"
#include "server/runtime/outlook.h"
#include "server/runtime/sync_wait.h"
#include "server/store/transaction.h"

namespace tensift::runtime {

// What every job of one engine works with.
struct Host {
  Device& cpu;
  Allocator& memory;
  store::Store& store;
  store::DataDir& data_dir;
  store::Leases& leases;
  Clock::duration queue_timeout;
  Clock::duration max_compute_time;  // Zero for no limit.
};

// The call that a job belongs to.
struct Sender {
  Party party;
  Budget::Evict evict;
  int64_t program_bytes = 0;  // What its program takes in memory, if that is worth counting.
  ops::Loan loan;
};

struct Response {
  Reply reply;
  // Those outputs that still lie in the store. There are none if the reply could fit one message.
  store::Pinned pinned;
  OffsetMap in_room;  // As in ops::Executed.
};

// One request on its way through the server: Admit, fill the inputs, Run. Drop it at any point
// between those, and all that it held is free. A callback runs exactly once, on any thread, and
// perhaps before the call returns. While the job lives, its reply counts against its sender.
class Job : public Errand, public std::enable_shared_from_this<Job>, private kernels::Threads {
 public:
  // The last chance to refuse a request that writes, given its outputs. Nothing is stored before.
  using BeforeCommit = std::function<absl::Status(const TensorMap&)>;
  using Done = absl::AnyInvocable<void(absl::StatusOr<Response>)>;

  // Engine::Prepare makes jobs.
  Job(const Host& host, Device& device, ops::Plan plan, Outlook outlook, store::Entries residents,
      store::Recalled recalled, Sender sender);

  // Waits for memory, then gives a buffer to each input whose elements are read. `transit_bytes` is
  // what the caller holds at a time while it fills those that are not lent. A job that
  // `is_in_the_way` of others waits briefly, and not at all in a line that is standing.
  void Admit(int64_t transit_bytes, bool is_in_the_way,
             absl::AnyInvocable<void(absl::Status)> admitted);

  // Keep no handle to an input's buffer past Run, or steps will copy it instead of reusing it.
  const Program& program() const { return plan_.program(); }

  const ops::Plan& plan() const { return plan_; }
  const std::string& device() const { return device_.name(); }

  // Holds as much of the budget as a reply in ENCODING_LISTS could take. Needs an admitted job.
  absl::StatusOr<Buffer> ReserveForLists();

  // Lets writers cut its reply short, where they would otherwise be refused. Call it before Run.
  void GiveWayToWriters() { hold_ = store::Pin::Hold::kLoose; }

  void Run(BeforeCommit before_commit, Done done);

  void Cancel() override;
  Wait waits_for() const override {
    return owner_.is_sidelined ? Wait::kWorker : waits_for_.load();
  }
  int64_t memory_bytes() const override;

 private:
  using Stage = void (Job::*)(int worker);

  // Work that holds up the express worker for well under a millisecond.
  static constexpr double kExpressWorkBytes = 2 * kMiB;

  // What one try at running the program holds, from its survey to its commit.
  struct Attempt {
    Attempt(const Job& job, Account& memory, store::Entries seen)
        : transaction(job.host_.store, job.host_.data_dir, job.device_, memory, job.plan_,
                      std::move(seen), job.recalled_) {}

    store::Transaction transaction;
    ops::Overwrites patches;
    Response response;
    std::optional<store::Recording> recording;  // Only if it has something to put on the disk.
    int steps_back = 0;                         // From its commit, to spill.
  };

  absl::Status ParallelFor(int64_t count, absl::FunctionRef<void(int64_t)> piece) override;

  // Refuses once the job has been cancelled, or has computed for too long.
  absl::Status MayGoOn() const;
  // A clock that stands still while the job has given way, and nothing runs for it.
  Clock::time_point OwnTime() const { return Clock::now() - owner_.sidelined.load(); }

  int64_t Reservation(int64_t transit_bytes) const;

  // The stages, in order. One that must wait gives its worker back, and has the next one queued.
  void Enqueue() { Queue(device_.workers(), lane(), &Job::Start); }
  void TakeLoan(int worker);
  void Start(int worker);
  void Compute(int worker);
  // From here to Commit, in job_commit.cc, a job that has work for the disk runs on the scribes.
  void Record(int worker);
  void Spill(int worker);
  void Exclude(int worker);
  void Commit(int worker);
  void End(absl::StatusOr<Response> response);
  void Deliver(store::Ticket ticket, absl::StatusOr<Response> response);

  absl::Status Execute(int worker, store::Entries seen);
  void GoToScribes(int64_t bytes, Stage stage);
  absl::Status WriteRecording(int worker);
  void SpillPieces();
  absl::Status Seal();
  absl::Status MakePatches(int worker);
  // Commits the transaction, whose patches have been made.
  Response Conclude();
  void Retreat();
  void AwaitMemory(Account& account);
  void Queue(Workers& threads, Workers::Lane lane, Stage stage);
  Workers::Work WorkFor(Workers& threads, Stage stage);
  void AfterClaim(absl::FunctionRef<bool(store::Claim::Woken)> ask, Workers& threads,
                  Workers::Lane lane, Stage stage, int worker);
  void Outlast(Workers& threads, int worker);
  kernels::Stream& StreamOf(int worker);
  ops::Context OutsideBudget(int worker);
  bool has_patches() const;
  int64_t most_copied() const;
  // Whether all that it will compute and copy is known to be no more than that.
  bool IsWithin(double work_bytes) const;
  Workers::Lane lane() const;
  Workers::Lane commit_lane() const;

  const Host& host_;
  Device& device_;
  ops::Plan plan_;
  Outlook outlook_;
  const store::Entries residents_;  // As they were when the job was prepared.
  store::Recalled recalled_;

  const int64_t program_bytes_;
  const int64_t lent_bytes_ = LentBytesToCopy(plan_);
  Workers::Owner owner_;
  Account account_;                        // Of host memory.
  std::optional<Account> device_account_;  // Of a GPU's.
  std::unique_ptr<kernels::Stream> cpu_stream_;
  store::Claim claim_;
  const std::shared_ptr<SyncWait> sync_ = std::make_shared<SyncWait>();
  std::optional<Attempt> attempt_;
  BeforeCommit before_commit_;
  Done done_;
  store::Pin::Hold hold_ = store::Pin::Hold::kFirm;

  double backlog_bytes_ = 0;  // Its share of the device's.
  int64_t pinned_bytes_ = 0;  // What an earlier attempt found that it must copy for other replies.
  Clock::time_point waiting_since_;
  Clock::duration queued_{};
  Clock::duration worked_{};
  Clock::duration short_for_{};                           // How long it has waited for more memory.
  Clock::time_point time_up_ = Clock::time_point::max();  // By OwnTime, while its steps run.
  std::atomic<Wait> waits_for_ = Wait::kNothing;
  std::atomic<bool> cancelled_ = false;
  bool sealed_ = false;  // Past the point of no return.
};

}  // namespace tensift::runtime
