#include "server/runtime/job.h"

#include <algorithm>
#include <utility>

#include "core/base/error.h"
#include "core/base/units.h"
#include "core/program/uses.h"
#include "server/ops/execute.h"
#include "server/store/transaction.h"

namespace tensift::runtime {
namespace {

// Work that takes about as long as handing it to another thread would.
constexpr double kInlineWorkBytes = 64 * kKiB;
// Work that holds up the express worker for well under a millisecond.
constexpr double kExpressWorkBytes = 2 * kMiB;

}  // namespace

Job::Job(const Host& host, Device& device, Program program, ops::Forecast forecast,
         store::Entries residents, store::Recalled recalled)
    : host_(host),
      device_(device),
      program_(std::move(program)),
      forecast_(std::move(forecast)),
      residents_(std::move(residents)),
      recalled_(std::move(recalled)) {}

void Job::Admit(int64_t transit_bytes, absl::AnyInvocable<void(absl::Status)> admitted) {
  const int64_t bytes = Reservation(transit_bytes);
  waiting_since_ = Clock::now();
  using Proceed = absl::AnyInvocable<void(absl::Status)>;
  const auto proceed =
      std::make_shared<Proceed>([self = shared_from_this(), bytes,
                                 admitted = std::move(admitted)](absl::Status status) mutable {
        self->queued_ = Clock::now() - self->waiting_since_;
        if (status.ok()) {
          self->account_.emplace(self->host_.cpu, self->host_.memory, bytes);
          status = self->AllocateInputs();
        }
        self = nullptr;
        admitted(std::move(status));
      });
  Workers& workers = host_.cpu.workers();
  const auto decided = [&workers, proceed](absl::Status status) {
    workers.Submit(Workers::Lane::kExpress, [proceed, status](int) { (*proceed)(status); });
  };

  Budget& budget = host_.cpu.budget();
  const std::shared_ptr<Job> self = shared_from_this();  // `admitted` may drop every other handle.
  if (budget.Reserve(this, bytes, host_.queue_timeout, decided)) {
    (*proceed)(absl::OkStatus());
  } else if (cancelled_) {
    budget.Withdraw(this, CallerGone());
  }
}

absl::StatusOr<Buffer> Job::ReserveForLists() {
  // A float16 becomes a double, and a packed bool a byte.
  const int64_t most = forecast_.complete ? 8 * forecast_.output_bytes : kMaxMessageBytes;
  return account_->Allocate(std::min(most, kMaxMessageBytes));
}

void Job::Run(BeforeCommit before_commit, Done done) {
  if (forecast_.answer) {
    account_.reset();
    done(Reply{*forecast_.answer, {device_.name(), queued_}, store::Summarize(residents_)});
    return;
  }
  before_commit_ = std::move(before_commit);
  done_ = std::move(done);
  waiting_since_ = Clock::now();
  device_.backlog += forecast_.work_bytes;

  std::map<store::Key, store::Access> names = store::NamesUsed(program_);
  if (!names.empty()) {
    claim_.emplace(host_.store.locks(), std::move(names));
  } else if (!device_.is_gpu() && forecast_.complete && forecast_.work_bytes <= kInlineWorkBytes) {
    Finish(/*worker=*/0);
    return;
  }
  device_.workers().Submit(lane(), std::bind_front(&Job::Start, shared_from_this()));
}

void Job::Cancel() {
  cancelled_ = true;
  host_.cpu.budget().Withdraw(this, CallerGone());
}

absl::Status Job::ParallelFor(int64_t count, absl::FunctionRef<void(int64_t)> piece) {
  const bool whole = device_.workers().ParallelFor(count, piece, [this] { return stopped(); });
  return whole ? absl::OkStatus() : CallerGone();
}

// What the request is certain to need, and for results of unknown size as much again as it sends.
int64_t Job::Reservation(int64_t transit_bytes) const {
  const int64_t inputs = forecast_.input_bytes;
  const bool runs_here = !forecast_.answer && !device_.is_gpu();
  const int64_t results = runs_here ? forecast_.worst_bytes - inputs : forecast_.output_bytes;
  const int64_t likely = inputs + std::max(std::min(results, inputs), transit_bytes);
  const int64_t certain = runs_here ? forecast_.least_bytes : inputs;
  return std::max(certain, std::min(likely, host_.cpu.capacity()));
}

absl::Status Job::AllocateInputs() {
  const auto reads = CountReads(program_);
  for (auto& [name, input] : program_.inputs) {
    if (!reads.contains(name) || input.size() == 0) continue;
    ASSIGN_OR_RETURN(input.buffer, account_->Allocate(input.buffer_size()));
  }
  return absl::OkStatus();
}

// A job that must wait for a name gives its worker back, and is first in line once it has the name.
void Job::Start(int worker) {
  const auto granted = [self = shared_from_this()] {
    self->device_.workers().SubmitFirst(self->lane(), std::bind_front(&Job::Finish, self));
  };
  if (!claim_ || cancelled_ || claim_->Request(granted)) Finish(worker);
}

void Job::Finish(int worker) {
  const Clock::time_point start = Clock::now();
  absl::StatusOr<Reply> reply = Compute(worker);
  claim_.reset();
  device_.backlog -= forecast_.work_bytes;
  if (reply.ok()) {
    reply->stats = {device_.name(), queued_ + (start - waiting_since_), Clock::now() - start,
                    reply->stats.peak_bytes + account_->peak_bytes()};
  }
  program_.inputs.clear();
  account_.reset();
  std::exchange(done_, nullptr)(std::move(reply));
}

absl::StatusOr<Reply> Job::Compute(int worker) {
  if (cancelled_) return CallerGone();
  if (!device_.is_gpu()) return Transact(*kernels::NewCpuStream(*this), *account_);

  RETURN_IF_ERROR(Within(device_.name(), device_.health()));
  kernels::Stream& stream = device_.stream(worker);
  Account device_memory(device_, *stream.device_memory(), 0);
  ASSIGN_OR_RETURN(Reply reply, Transact(stream, device_memory));
  reply.stats.peak_bytes = device_memory.peak_bytes();
  return reply;
}

absl::StatusOr<Reply> Job::Transact(kernels::Stream& stream, Allocator& device_memory) {
  ASSIGN_OR_RETURN(store::Entries seen, store::Survey(host_.store, program_));
  store::Transaction transaction(host_.store, device_, program_, std::move(seen),
                                 std::move(recalled_));
  ops::Context context(stream, *account_, device_memory);
  absl::StatusOr<TensorMap> outputs =
      ops::Execute(program_, std::exchange(program_.inputs, {}), context, transaction,
                   std::bind_front(&Job::Seal, this));
  if (ReasonOf(outputs.status()) == Reason::kMemoryLimit && transaction.WritesSharedTensor()) {
    return Error(
        Reason::kOverloaded, outputs.status().message(),
        "; a write must copy a tensor that a reply or a save is still reading, or that has "
        "a second name or a kept copy");
  }
  Reply reply;
  ASSIGN_OR_RETURN(reply.outputs, std::move(outputs));
  if (transaction.has_writes() && !sealed_) RETURN_IF_ERROR(Seal(reply.outputs));
  transaction.Commit(host_.leases, reply);
  return reply;
}

absl::Status Job::Seal(const TensorMap& outputs) {
  if (cancelled_) return CallerGone();
  if (before_commit_) RETURN_IF_ERROR(before_commit_(outputs));
  sealed_ = true;
  return absl::OkStatus();
}

Workers::Lane Job::lane() const {
  const double bytes = forecast_.work_bytes + (device_.is_gpu() ? forecast_.input_bytes : 0);
  return forecast_.complete && bytes <= kExpressWorkBytes ? Workers::Lane::kExpress
                                                          : Workers::Lane::kBulk;
}

}  // namespace tensift::runtime
