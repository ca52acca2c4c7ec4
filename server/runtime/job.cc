#include "server/runtime/job.h"

#include <algorithm>
#include <future>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "core/base/error.h"
#include "core/base/units.h"
#include "server/ops/execute.h"

namespace tensift::runtime {
namespace {

// Work that takes about as long as handing it to another thread would.
constexpr double kInlineWorkBytes = 64 * kKiB;
// Work that holds up the express worker for well under a millisecond.
constexpr double kExpressWorkBytes = 2 * kMiB;

constexpr int kMostStepsBack = 2;

// Adds the time that it lives to `total`.
auto Timing(Clock::duration& total) {
  return absl::Cleanup([&total, start = Clock::now()] { total += Clock::now() - start; });
}

}  // namespace

Job::Job(const Host& host, Device& device, ops::Plan plan, Outlook outlook,
         store::Entries residents, store::Recalled recalled)
    : host_(host),
      device_(device),
      plan_(std::move(plan)),
      outlook_(std::move(outlook)),
      residents_(std::move(residents)),
      recalled_(std::move(recalled)),
      claim_(host.store.locks(), store::NamesUsed(plan_)) {}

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
  const ops::Forecast& forecast = outlook_.forecast;
  // A float16 becomes a double, and a packed bool a byte.
  const int64_t most = forecast.complete ? 8 * forecast.output_bytes : kMaxMessageBytes;
  return account_->Allocate(std::min(most, kMaxMessageBytes));
}

void Job::Run(BeforeCommit before_commit, Done done) {
  const ops::Forecast& forecast = outlook_.forecast;
  done_ = std::move(done);
  if (forecast.answer) {
    account_.reset();
    return Deliver(store::TicketOf(host_.data_dir, plan_),
                   Response{{*forecast.answer,
                             {.device = device_.name(),
                              .queue_time = queued_,
                              .from_shapes = forecast.knows_shapes},
                             store::Summarize(residents_)}});
  }
  before_commit_ = std::move(before_commit);
  waiting_since_ = Clock::now();
  device_.backlog += backlog_bytes_ = forecast.work_bytes;

  const bool is_slight = forecast.complete && forecast.work_bytes <= kInlineWorkBytes;
  if (is_slight && plan_.residents().empty() && !device_.is_gpu()) return Compute(/*worker=*/0);
  Enqueue();
}

void Job::Cancel() {
  cancelled_ = true;
  host_.cpu.budget().Withdraw(this, CallerGone());
  if (device_.is_gpu()) device_.budget().Withdraw(this, CallerGone());
  claim_.Cancel();
  device_.workers().Hasten(this);
  device_.scribes().Hasten(this);
}

absl::Status Job::ParallelFor(int64_t count, absl::FunctionRef<void(int64_t)> piece) {
  const auto stopped = [this] { return cancelled_ && !sealed_; };
  return device_.workers().ParallelFor(count, piece, stopped) ? absl::OkStatus() : CallerGone();
}

// What the request is certain to need. If its results' size depends on the elements, it reserves
// the inputs' size again, as a guess at them.
int64_t Job::Reservation(int64_t transit_bytes) const {
  const ops::Forecast& forecast = outlook_.forecast;
  const int64_t inputs = forecast.input_bytes;
  const bool runs_here = !forecast.answer && !device_.is_gpu();
  const int64_t results = runs_here ? forecast.worst_bytes - inputs : forecast.output_bytes;
  const int64_t likely = inputs + std::max(std::min(results, inputs), transit_bytes);
  const int64_t certain = runs_here ? forecast.least_bytes : inputs;
  return std::max(certain, std::min(likely, host_.cpu.capacity()));
}

absl::Status Job::AllocateInputs() {
  auto slot = plan_.slots().begin();
  for (auto& [name, input] : plan_.inputs()) {
    if (slot++->reads == 0 || input.size() == 0) continue;
    ASSIGN_OR_RETURN(input.buffer, account_->Allocate(input.buffer_size()));
  }
  return absl::OkStatus();
}

void Job::Queue(Workers& threads, Workers::Lane lane, Stage stage) {
  const std::shared_ptr<Job> self = shared_from_this();  // The job may end before Submit returns.
  threads.Submit(lane, std::bind_front(stage, self), this);
  if (cancelled_) threads.Hasten(this);
}

// A job claims its names only once it has a worker, so that they do not wait in that queue with it.
void Job::Start(int worker) {
  using enum store::Claim::Purpose;
  const store::Claim::Purpose purpose = plan_.writes_store()                ? kUpdate
                                        : lane() == Workers::Lane::kExpress ? kShortQuery
                                                                            : kLongQuery;
  if (cancelled_ || claim_.Request(purpose, Later(device_.workers(), lane(), &Job::Compute)))
    Compute(worker);
}

void Job::Compute(int worker) {
  if (cancelled_) return End(CallerGone());
  absl::StatusOr<store::Entries> seen = store::Survey(host_.store, plan_);
  if (!seen.ok()) return End(seen.status());

  if (ops::Holdings now = HoldingsOf(*seen, recalled_, &device_); now != outlook_.holdings) {
    absl::StatusOr<Outlook> outlook = Outlook::Of(plan_, std::move(now));
    if (!outlook.ok()) return End(outlook.status());
    const Workers::Lane before = lane();
    outlook_ = *std::move(outlook);
    if (before == Workers::Lane::kExpress && lane() != before) {
      Retreat();
      return Enqueue();
    }
  }

  if (const absl::Status status = Execute(worker, *std::move(seen)); !status.ok()) {
    for (std::optional<Account>* account : {&account_, &device_account_}) {
      if (plan_.reads_store() && *account && (*account)->fell_short()) {
        return AwaitMemory(**account);
      }
    }
    return End(WithWayOut(status, plan_, outlook_.holdings));
  }
  if (!plan_.writes_store()) return End(Conclude());

  if (store::Recording recording = attempt_->transaction.Record(attempt_->patches);
      !recording.empty()) {
    attempt_->recording.emplace(std::move(recording));
    return GoToScribes(attempt_->recording->whole_bytes(), &Job::Record);
  }
  if (claim_.Outlast(Later(device_.workers(), commit_lane(), &Job::Exclude))) Exclude(worker);
}

void Job::Record(int worker) {
  if (const absl::Status status = WriteRecording(worker); !status.ok()) return End(status);
  if (claim_.Outlast(Later(device_.scribes(), commit_lane(), &Job::Exclude))) Exclude(worker);
}

void Job::Spill(int worker) {
  SpillPieces();
  if (claim_.Outlast(Later(device_.scribes(), commit_lane(), &Job::Exclude))) Exclude(worker);
}

// Queries now wait for this job, so it must not then wait for a thread or for the journal, behind
// unrelated work. The short queries that it waits for can run on the express worker.
void Job::Exclude(int worker) {
  if (cancelled_) return End(CallerGone());
  if (attempt_->recording) {
    attempt_->recording->TakeTurn();
  } else if (commit_lane() == Workers::Lane::kExpress) {
    if (claim_.Exclude(Later(device_.workers(), Workers::Lane::kExpress, &Job::Commit)))
      Commit(worker);
    return;
  }
  std::promise<void> turn;
  const std::future<void> excluded = turn.get_future();
  if (!claim_.Exclude([turn = std::move(turn)]() mutable { turn.set_value(); })) excluded.wait();
  Commit(worker);
}

void Job::Commit(int worker) {
  if (cancelled_) return End(CallerGone());
  const Workers::Lane before = lane();
  pinned_bytes_ = attempt_->transaction.FindPinnedPieces(attempt_->patches);
  if (before == Workers::Lane::kExpress && lane() != before) {
    Retreat();
    return Enqueue();
  }
  // No query or other commit should wait while pieces go to the disk for an export. But exports
  // that begin one after another must not keep the write from landing.
  if (const auto pieces = std::ssize(attempt_->transaction.FindPiecesToSpill(attempt_->patches));
      pieces > 0 && attempt_->steps_back++ < kMostStepsBack) {
    if (attempt_->recording) attempt_->recording->YieldTurn();
    return GoToScribes(pieces * kChunkBytes, &Job::Spill);
  }
  if (const absl::Status status = Seal(); !status.ok()) return End(status);
  const absl::Status patched = MakePatches(worker);
  if (patched.ok()) return End(Conclude());
  if (!attempt_->recording && plan_.appends().empty()) return End(patched);
  // The disk has the write, or a tensor has moved, so the store must not go on as it was.
  attempt_->transaction.Spoil(attempt_->patches);
  attempt_->transaction.Commit();
  End(store::InDoubt(patched));
}

Response Job::Conclude() {
  Response response = std::move(attempt_->response);
  attempt_->transaction.Commit();
  attempt_->transaction.Report(host_.leases, response.reply);
  const int64_t peak_bytes =
      account_->peak_bytes() + (device_account_ ? device_account_->peak_bytes() : 0);
  const Clock::duration waited = queued_ + (Clock::now() - waiting_since_) - worked_;
  response.reply.stats = {device_.name(), waited, worked_, peak_bytes};
  return response;
}

void Job::End(absl::StatusOr<Response> response) {
  const store::Ticket ticket = store::TicketOf(host_.data_dir, plan_);  // Not a later writer's.
  Retreat();
  device_.backlog -= backlog_bytes_;
  recalled_.clear();
  plan_.inputs().clear();
  device_account_.reset();
  account_.reset();
  Deliver(ticket, std::move(response));
}

// Answers once all that the request saw or wrote is durable. The syncer's thread is left only those
// replies that take no time to send.
void Job::Deliver(store::Ticket ticket, absl::StatusOr<Response> response) {
  Done done = std::exchange(done_, nullptr);
  if (ticket == 0) return done(std::move(response));
  host_.data_dir.WhenDurable(
      ticket, [&workers = host_.cpu.workers(), wrote = sealed_, done = std::move(done),
               response = std::move(response)](const absl::Status& synced) mutable {
        if (!synced.ok()) return done(store::AfterFailedSync(synced, wrote));
        if (!response.ok() || response->reply.outputs.empty()) return done(std::move(response));
        workers.SubmitFirst(Workers::Lane::kExpress,
                            [done = std::move(done), response = std::move(response)](int) mutable {
                              done(std::move(response));
                            });
      });
}

absl::Status Job::Execute(int worker, store::Entries seen) {
  const auto timing = Timing(worked_);
  RETURN_IF_ERROR(Within(device_.name(), device_.health()));
  kernels::Stream& stream = StreamOf(worker);
  stream.set_still_wanted([this] { return cancelled_ ? CallerGone() : absl::OkStatus(); });
  const absl::Cleanup forget = [&stream] { stream.set_still_wanted(nullptr); };
  if (device_.is_gpu()) {
    if (!device_account_) device_account_.emplace(device_, *stream.device_memory(), 0);
    device_account_->set_memory(*stream.device_memory());
  }

  Account& memory = device_.is_gpu() ? *device_account_ : *account_;
  attempt_.emplace(*this, memory, std::move(seen));
  ops::Context context(stream, *account_, memory);
  TensorMap inputs = plan_.reads_store() ? plan_.inputs() : std::exchange(plan_.inputs(), {});
  ASSIGN_OR_RETURN(ops::Executed executed,
                   ops::Execute(plan_, std::move(inputs), context, attempt_->transaction));
  attempt_->patches = std::move(executed.patches);

  Response& response = attempt_->response;
  response.reply.outputs = std::move(executed.outputs);
  ASSIGN_OR_RETURN(response.pinned, attempt_->transaction.Isolate(response.reply.outputs,
                                                                  most_copied(), hold_, *account_));
  return absl::OkStatus();
}

// `bytes` are those that the stage writes beyond the patches' own.
void Job::GoToScribes(int64_t bytes, Stage stage) {
  claim_.AdmitQueries();
  Queue(device_.scribes(), bytes > kExpressWorkBytes ? Workers::Lane::kBulk : commit_lane(), stage);
}

absl::Status Job::WriteRecording(int worker) {
  const auto timing = Timing(worked_);
  const auto still_wanted = [this] { return cancelled_ ? CallerGone() : absl::OkStatus(); };
  RETURN_IF_ERROR(still_wanted());
  ops::Context context = OutsideBudget(worker);
  absl::Status status = attempt_->recording->Write(context, still_wanted);
  status.Update(context.Wait());
  if (!status.ok() || lane() == Workers::Lane::kExpress) return status;
  // Other commits would wait for these copies later on. Few are left for then.
  attempt_->transaction.FindPinnedPieces(attempt_->patches);
  return attempt_->transaction.SavePinnedPieces(*account_);
}

// It stops early only for a job that will not commit.
void Job::SpillPieces() {
  const auto timing = Timing(worked_);
  for (const auto& [pin, piece] : attempt_->transaction.FindPiecesToSpill(attempt_->patches)) {
    if (!cancelled_) pin->Spill(piece);
  }
}

// Everything that can refuse the request comes before the first patch.
absl::Status Job::Seal() {
  attempt_->transaction.BeginToLand();
  SpillPieces();
  const auto timing = Timing(worked_);
  RETURN_IF_ERROR(attempt_->transaction.SavePinnedPieces(*account_));
  if (cancelled_) return CallerGone();
  if (before_commit_) RETURN_IF_ERROR(before_commit_(attempt_->response.reply.outputs));
  if (attempt_->recording) RETURN_IF_ERROR(attempt_->recording->Commit());
  sealed_ = true;
  return absl::OkStatus();
}

absl::Status Job::MakePatches(int worker) {
  const auto timing = Timing(worked_);
  if (!has_patches()) return absl::OkStatus();

  ops::Context context = OutsideBudget(worker);
  if (const auto& writes = attempt_->patches.writes(); !writes.empty()) {
    StreamOf(worker).LaunchTogether(writes);
    RETURN_IF_ERROR(context.Wait());
  }
  absl::Status status = attempt_->transaction.FinishAppends(context);
  if (!plan_.appends().empty()) status.Update(context.Wait());
  return status;
}

// Lets go of all that the last attempt held.
void Job::Retreat() {
  attempt_.reset();
  claim_.Release();
}

// Others may finish meanwhile, and the next attempt starts with what this one lacked.
void Job::AwaitMemory(Account& account) {
  Retreat();
  const auto decided = [self = shared_from_this()](absl::Status status) {
    if (status.ok()) return self->Enqueue();
    self->device_.workers().Submit(Workers::Lane::kExpress,
                                   [self, status](int) { self->End(status); });
  };
  const std::shared_ptr<Job> self = shared_from_this();
  account.AwaitShortfall(this, waiting_since_ + host_.queue_timeout, decided);
  if (cancelled_) Cancel();
}

// A job that has waited for a claim is first in line.
store::Claim::Woken Job::Later(Workers& threads, Workers::Lane lane, Stage stage) {
  return [self = shared_from_this(), &threads, lane, stage] {
    threads.SubmitFirst(lane, std::bind_front(stage, self), self.get());
    if (self->cancelled_) threads.Hasten(self.get());
  };
}

kernels::Stream& Job::StreamOf(int worker) {
  if (device_.is_gpu()) return device_.stream(worker);
  if (!cpu_stream_) cpu_stream_ = kernels::NewCpuStream(*this);
  return *cpu_stream_;
}

// For a few small buffers, so that a request which has computed its writes never waits for memory.
ops::Context Job::OutsideBudget(int worker) {
  kernels::Stream& stream = StreamOf(worker);
  return {stream, Heap(), device_.is_gpu() ? *stream.device_memory() : Heap()};
}

// An append counts as one.
bool Job::has_patches() const {
  return !attempt_->patches.writes().empty() || !plan_.appends().empty();
}

// Outputs that lie in the store are copied if they could fit one message. In a list, an element of
// eight bytes may take only one.
int64_t Job::most_copied() const {
  return (program().encoding == Encoding::kLists ? 8 : 1) * kMaxMessageBytes;
}

Workers::Lane Job::lane() const {
  const ops::Forecast& forecast = outlook_.forecast;
  int64_t moved = pinned_bytes_;
  if (device_.is_gpu()) {
    moved += forecast.input_bytes + (plan_.reads_store() ? forecast.output_bytes : 0);
  } else if (plan_.reads_store() && forecast.output_bytes <= most_copied()) {
    moved += forecast.output_bytes;
  }
  return forecast.complete && forecast.work_bytes + moved <= kExpressWorkBytes
             ? Workers::Lane::kExpress
             : Workers::Lane::kBulk;
}

Workers::Lane Job::commit_lane() const { return has_patches() ? lane() : Workers::Lane::kExpress; }

}  // namespace tensift::runtime
