#include "server/runtime/job.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/time/time.h"
#include "core/base/error.h"
#include "core/base/units.h"
#include "server/ops/execute.h"

namespace tensift::runtime {
namespace {

// Work that takes about as long as handing it to another thread would.
constexpr double kInlineWorkBytes = 64 * kKiB;

// How long a job that is in others' way waits in a line that stands still.
constexpr std::chrono::milliseconds kBriefWait(250);

}  // namespace

Job::Job(const Host& host, Device& device, ops::Plan plan, Outlook outlook,
         store::Entries residents, store::Recalled recalled, Sender sender)
    : host_(host),
      device_(device),
      plan_(std::move(plan)),
      outlook_(std::move(outlook)),
      residents_(std::move(residents)),
      recalled_(std::move(recalled)),
      program_bytes_(sender.program_bytes),
      owner_{sender.party},
      account_(host.cpu, host.memory, sender.party, sender.evict),
      claim_(host.store.locks(), store::NamesUsed(plan_)) {
  if (device.is_gpu())
    device_account_.emplace(device, Heap(), sender.party, std::move(sender.evict));
}

void Job::Admit(int64_t transit_bytes, bool is_in_the_way,
                absl::AnyInvocable<void(absl::Status)> admitted) {
  host_.cpu.workers().NoteCall(owner_.party);
  waiting_since_ = Clock::now();
  waits_for_ = Wait::kMemory;
  using Proceed = absl::AnyInvocable<void(absl::Status)>;
  const auto proceed = std::make_shared<Proceed>(
      [self = shared_from_this(), admitted = std::move(admitted)](absl::Status status) mutable {
        self->queued_ = Clock::now() - self->waiting_since_;
        self->waits_for_ = Wait::kNothing;
        if (status.ok()) status = AllocateInputs(self->plan_, self->account_);
        self = nullptr;
        admitted(std::move(status));
      });
  const auto decided = [this, proceed](absl::Status status) {
    host_.cpu.workers().Submit(
        Workers::Lane::kExpress, [proceed, status](int) { (*proceed)(status); }, &owner_);
  };

  const int64_t bytes = Reservation(transit_bytes);
  const int64_t aside =
      std::min(program_bytes_, std::max<int64_t>(host_.cpu.capacity() - bytes, 0));
  const std::shared_ptr<Job> self = shared_from_this();  // `admitted` may drop every other handle.
  Clock::time_point deadline = waiting_since_ + host_.queue_timeout;
  if (is_in_the_way) deadline = std::min(deadline, host_.cpu.budget().last_moved() + kBriefWait);
  if (account_.Reserve(bytes, aside, deadline, decided)) (*proceed)(absl::OkStatus());
}

absl::StatusOr<Buffer> Job::ReserveForLists() {
  const ops::Forecast& forecast = outlook_.forecast;
  // A float16 becomes a double, and a packed bool a byte.
  const int64_t most = forecast.complete ? 8 * forecast.output_bytes : kMaxMessageBytes;
  return account_.Allocate(std::min(most, kMaxMessageBytes));
}

void Job::Run(BeforeCommit before_commit, Done done) {
  const ops::Forecast& forecast = outlook_.forecast;
  done_ = std::move(done);
  if (forecast.answer) {
    account_.Close();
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

  if (lent_bytes_ > 0) return Queue(device_.workers(), lane(), &Job::TakeLoan);
  // One commit may wake thousands of watches, and their answers must take turns with other work.
  const bool is_watch = hold_ == store::Pin::Hold::kLoose;
  if (!device_.is_gpu() && !is_watch && IsWithin(kInlineWorkBytes)) return Start(/*worker=*/0);
  Enqueue();
}

void Job::Cancel() {
  cancelled_ = true;
  account_.Withdraw();
  if (device_account_) device_account_->Withdraw();
  claim_.Cancel();
  device_.workers().Hasten(owner_);
  device_.scribes().Hasten(owner_);
  sync_->Cancel();
}

int64_t Job::memory_bytes() const {
  return account_.reserved_bytes() + (device_account_ ? device_account_->reserved_bytes() : 0);
}

// Short work does not give way, since a commit may be waiting for it. A commit, for which queries
// are, does not sleep.
absl::Status Job::ParallelFor(int64_t count, absl::FunctionRef<void(int64_t)> piece) {
  const bool is_long = lane() == Workers::Lane::kBulk;
  if (count == 1 && !is_long) {
    piece(0);
    return absl::OkStatus();
  }
  const auto stopped = [this] { return !MayGoOn().ok(); };
  using enum Workers::GivingWay;
  const Workers::GivingWay giving_way = !is_long ? kNever : sealed_ ? kByStanding : kBySleeping;
  const bool is_whole = device_.workers().ParallelFor({count, piece, stopped, giving_way}, owner_);
  return is_whole ? absl::OkStatus() : MayGoOn();
}

absl::Status Job::MayGoOn() const {
  if (sealed_) return absl::OkStatus();
  if (cancelled_) return CallerGone();
  if (OwnTime() < time_up_) return absl::OkStatus();
  return Error(Reason::kComputeLimit, "the request has computed for ",
               absl::FromChrono(host_.max_compute_time),
               "; work in parts, or raise --max-compute-time");
}

// What the request is certain to need. If its results' size depends on the elements, it reserves
// the inputs' size again, as a guess at them. A guess leaves a little for others.
int64_t Job::Reservation(int64_t transit_bytes) const {
  const ops::Forecast& forecast = outlook_.forecast;
  const int64_t inputs = forecast.input_bytes;
  const bool runs_here = !forecast.answer && !device_.is_gpu();
  const int64_t results = runs_here ? forecast.worst_bytes - inputs : forecast.output_bytes;
  const int64_t likely = inputs + std::max(std::min(results, inputs), transit_bytes);
  const int64_t certain = runs_here ? forecast.least_bytes : inputs;
  return std::max(certain, std::min(likely, host_.cpu.capacity() / 64 * 63));
}

void Job::Queue(Workers& threads, Workers::Lane lane, Stage stage) {
  const std::shared_ptr<Job> self = shared_from_this();  // The job may end before Submit returns.
  threads.Submit(lane, WorkFor(threads, stage), &owner_);
  if (cancelled_) threads.Hasten(owner_);
}

Workers::Work Job::WorkFor(Workers& threads, Stage stage) {
  const bool is_scribe = &threads == &device_.scribes();
  waits_for_ = is_scribe ? Wait::kDisk : Wait::kWorker;
  return [self = shared_from_this(), stage, is_scribe](int worker) {
    self->waits_for_ = is_scribe ? Wait::kDisk : Wait::kNothing;
    std::invoke(stage, self, worker);
  };
}

// Goes on with `stage` once the claim has what `ask` asks of it. A job that has waited for that is
// first in line.
void Job::AfterClaim(absl::FunctionRef<bool(store::Claim::Woken)> ask, Workers& threads,
                     Workers::Lane lane, Stage stage, int worker) {
  const Wait before = waits_for_.exchange(Wait::kTensor);
  const bool has_it = ask([self = shared_from_this(), &threads, lane, stage] {
    threads.SubmitFirst(lane, self->WorkFor(threads, stage), &self->owner_,
                        self->plan_.writes_store());
    if (self->cancelled_) threads.Hasten(self->owner_);
  });
  if (!has_it) return;
  waits_for_ = before;
  std::invoke(stage, this, worker);
}

void Job::TakeLoan(int worker) {
  const Clock::time_point start = OwnTime();
  const absl::Status copied = CopyLentInputs(plan_, *this);
  worked_ += OwnTime() - start;
  copied.ok() ? Start(worker) : End(copied);
}

// A job claims its names only once it has a worker, so that they do not wait in that queue with it.
void Job::Start(int worker) {
  using enum store::Claim::Purpose;
  const store::Claim::Purpose purpose = plan_.writes_store()                ? kUpdate
                                        : lane() == Workers::Lane::kExpress ? kShortQuery
                                                                            : kLongQuery;
  if (cancelled_) return End(CallerGone());
  const double work = outlook_.forecast.work_bytes;
  AfterClaim([&](auto woken) { return claim_.Request(purpose, work, std::move(woken)); },
             device_.workers(), lane(), &Job::Compute, worker);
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
    if (plan_.reads_store() && account_.fell_short()) return AwaitMemory(account_);
    if (plan_.reads_store() && device_account_ && device_account_->fell_short()) {
      return AwaitMemory(*device_account_);
    }
    return End(WithWayOut(status, plan_, outlook_.holdings));
  }
  if (!plan_.writes_store()) return End(Conclude());

  if (store::Recording recording = attempt_->transaction.Record(attempt_->patches);
      !recording.empty()) {
    attempt_->recording.emplace(std::move(recording));
    return GoToScribes(attempt_->recording->whole_bytes(), &Job::Record);
  }
  Outlast(device_.workers(), worker);
}

Response Job::Conclude() {
  Response response = std::move(attempt_->response);
  attempt_->transaction.Commit();
  attempt_->transaction.Report(host_.leases, response.reply);
  const int64_t peak_bytes =
      account_.peak_bytes() + (device_account_ ? device_account_->peak_bytes() : 0);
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
  if (device_account_) device_account_->Close();
  account_.Close();
  Deliver(ticket, std::move(response));
}

// Answers once all that the request saw or wrote is durable. The syncer's thread is left only those
// replies that take no time to send.
void Job::Deliver(store::Ticket ticket, absl::StatusOr<Response> response) {
  Done done = std::exchange(done_, nullptr);
  if (ticket == 0) return done(std::move(response));
  waits_for_ = Wait::kDisk;
  sync_->Begin(host_.data_dir, ticket, /*wrote=*/sealed_,
               [self = shared_from_this(), done = std::move(done),
                response = std::move(response)](const absl::Status& synced) mutable {
                 if (!synced.ok()) return done(synced);
                 if (!response.ok() || response->reply.outputs.empty())
                   return done(std::move(response));
                 self->host_.cpu.workers().SubmitFirst(
                     Workers::Lane::kExpress,
                     [done = std::move(done), response = std::move(response)](int) mutable {
                       done(std::move(response));
                     },
                     &self->owner_);
               });
}

absl::Status Job::Execute(int worker, store::Entries seen) {
  RETURN_IF_ERROR(Within(device_.name(), device_.health()));
  kernels::Stream& stream = StreamOf(worker);
  stream.set_still_wanted([this] { return MayGoOn(); });
  if (device_account_) device_account_->set_memory(*stream.device_memory());
  const Clock::time_point start = OwnTime();
  if (host_.max_compute_time.count() > 0) time_up_ = start + host_.max_compute_time - worked_;
  const absl::Cleanup finish = [&] {
    stream.set_still_wanted(nullptr);
    time_up_ = Clock::time_point::max();
    worked_ += OwnTime() - start;
  };

  Account& memory = device_.is_gpu() ? *device_account_ : account_;
  attempt_.emplace(*this, memory, std::move(seen));
  ops::Context context(stream, account_, memory);
  TensorMap inputs = plan_.reads_store() ? plan_.inputs() : std::exchange(plan_.inputs(), {});
  ASSIGN_OR_RETURN(ops::Executed executed,
                   ops::Execute(plan_, std::move(inputs), context, attempt_->transaction));
  attempt_->patches = std::move(executed.patches);

  Response& response = attempt_->response;
  response.reply.outputs = std::move(executed.outputs);
  response.in_room = std::move(executed.in_room);
  ASSIGN_OR_RETURN(response.pinned, attempt_->transaction.Isolate(response.reply.outputs,
                                                                  most_copied(), hold_, account_));
  return absl::OkStatus();
}

// Lets go of all that the last attempt held.
void Job::Retreat() {
  attempt_.reset();
  claim_.Release();
}

// Others may finish meanwhile, and the next attempt starts with what this one lacked.
void Job::AwaitMemory(Account& account) {
  Retreat();
  waits_for_ = Wait::kMemory;
  account.AwaitShortfall(
      Clock::now() + host_.queue_timeout - std::min(short_for_, host_.queue_timeout),
      [self = shared_from_this(), since = Clock::now()](absl::Status status) {
        self->short_for_ += Clock::now() - since;
        if (status.ok()) return self->Enqueue();
        self->device_.workers().Submit(Workers::Lane::kExpress,
                                       [self, status](int) { self->End(status); });
      });
}

kernels::Stream& Job::StreamOf(int worker) {
  if (device_.is_gpu()) return device_.stream(worker);
  if (!cpu_stream_) cpu_stream_ = kernels::NewCpuStream(*this);
  return *cpu_stream_;
}

// Outputs that lie in the store are copied if they could fit one message. In a list, an element of
// eight bytes may take only one.
int64_t Job::most_copied() const {
  return (program().encoding == Encoding::kLists ? 8 : 1) * kMaxMessageBytes;
}

bool Job::IsWithin(double work_bytes) const {
  const ops::Forecast& forecast = outlook_.forecast;
  int64_t moved = pinned_bytes_ + lent_bytes_;
  if (device_.is_gpu()) {
    moved += forecast.input_bytes + plan_.loan().room.size() +
             (plan_.reads_store() ? forecast.output_bytes : 0);
  } else if (plan_.reads_store() && forecast.output_bytes <= most_copied()) {
    moved += forecast.output_bytes;
  }
  return forecast.complete && forecast.work_bytes + moved <= work_bytes;
}

Workers::Lane Job::lane() const {
  return IsWithin(kExpressWorkBytes) ? Workers::Lane::kExpress : Workers::Lane::kBulk;
}

}  // namespace tensift::runtime
