#include "server/rpc/reactor.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/time/time.h"
#include "core/base/error.h"
#include "core/base/utf8.h"
#include "grpcpp/impl/proto_utils.h"
#include "proto/screen.h"
#include "proto/service_codec.h"

namespace tensift::rpc {
namespace {

// How long a caller may sit on room in the intake while others wait for some.
constexpr std::chrono::seconds kCrowdedPatience(2);

// How long an interrupted call waits for its message to leave, so that its status can follow.
constexpr std::chrono::seconds kLastPatience(1);

// How long an overloaded server asks a caller to stay away.
constexpr std::chrono::milliseconds kRetryHint(250);

// Clients fail in odd ways when a status takes more than a few KiB once it is percent-encoded.
std::string Shortened(std::string_view message) {
  constexpr size_t kMaxBytes = 1500;
  if (message.size() <= kMaxBytes) return std::string(message);
  return absl::StrCat(WholeCharacters(message, kMaxBytes), "...");
}

absl::Status PastDeadline() {
  return Error(Reason::kDeadlineExceeded, "the caller's deadline has passed");
}

void Serialize(const Call::Message& message, grpc::ByteBuffer& buffer) {
  bool own_buffer = false;
  buffer.Clear();
  // It fails only past 2 GiB.
  (void)grpc::SerializationTraits<Call::Message>::Serialize(message, &buffer, &own_buffer);
}

}  // namespace

Reactor::Reactor(grpc::GenericCallbackServerContext& context, const Options& options,
                 std::atomic<int>& timed_waits, std::function<void(Reactor&)> done)
    : context_(context),
      options_(options),
      timed_waits_(timed_waits),
      done_(std::move(done)),
      patience_(options.stall_timeout) {}

absl::Status Reactor::Enter(Entrance& entrance, uint64_t connection) {
  Lock lock(mutex_);
  info_.operation = record.operation;
  visit_.emplace(entrance, connection,
                 identity.is_named() ? std::optional(identity.number) : std::nullopt, evictor());
  RETURN_IF_ERROR(interruption_);
  lock.unlock();
  return visit_->Enter();
}

void Reactor::Serve(Task handler) {
  handler.Start([self = shared_from_this()](const absl::Status& status) {
    if (!status.ok() || !self->has_room_for_reply_) self->LeaveIntake();
    if (!status.ok()) self->SetWait(Wait::kDownload);
    const std::lock_guard lock(self->mutex_);
    self->End(status.ok() || self->interruption_.ok() ? status : self->interruption_);
  });
}

void Reactor::CheckProgress(Clock::time_point now) {
  const std::lock_guard lock(mutex_);
  if (!is_in_timed_wait()) return;
  // The read may have begun since the interruption.
  if (!interruption_.ok() && waiting_ == Waiting::kToRead) return StopWaiting();
  const Clock::duration waited = now - waiting_since_;
  if (waited < patience_ && !(waited > kCrowdedPatience && visit_->is_in_the_way())) return;
  interruption_.Update(
      Error(Reason::kTransferStalled, "the caller has ",
            waiting_ == Waiting::kToRead ? "sent" : "read", " too little for ",
            absl::FormatDuration(absl::Trunc(absl::FromChrono(waited), absl::Milliseconds(100)))));
  StopWaiting();
}

void Reactor::Interrupt(const absl::Status& why) { Interrupt(Lock(mutex_), why, kLastPatience); }

void Reactor::Interrupt(Lock lock, const absl::Status& why, Clock::duration patience) {
  if (waiting_ == Waiting::kToWrite) {
    patience_ = std::min(patience_, Clock::now() - waiting_since_ + patience);
  }
  if (!interruption_.ok() || is_done_) return;
  interruption_ = why;
  if (waiting_ != Waiting::kToWrite) StopWaiting();
  CancelWaits(std::move(lock));
}

void Reactor::CancelWaits(Lock lock) {
  const std::function<void()> hook = std::exchange(when_cancelled_, nullptr);
  const std::shared_ptr<runtime::Errand> errand = errand_;
  const std::shared_ptr<Reactor> self = shared_from_this();
  const bool has_entered = visit_.has_value();
  lock.unlock();
  if (has_entered) visit_->Withdraw();
  if (errand) errand->Cancel();
  if (hook) hook();
}

Await<absl::StatusOr<bool>> Reactor::Read(Message& message) {
  return Await<absl::StatusOr<bool>>([this, &message](Callback<absl::StatusOr<bool>> then) {
    visit_->TakeRoom(/*is_for_reply=*/false, QueueDeadline(),
                     [this, &message, then = std::move(then)](absl::Status status) mutable {
                       status.ok() ? BeginRead(message, std::move(then)) : then(std::move(status));
                     });
  });
}

Await<absl::Status> Reactor::ReserveForReply() {
  has_room_for_reply_ = true;
  return Await<absl::Status>([this](Callback<absl::Status> then) {
    visit_->TakeRoom(/*is_for_reply=*/true, QueueDeadline(), std::move(then));
  });
}

void Reactor::LeaveIntake() {
  if (visit_) visit_->ShrinkRoom(0);
}

Await<absl::StatusOr<bool>> Reactor::ReadReserved(Message& message,
                                                  std::function<void()> meanwhile) {
  return Await<absl::StatusOr<bool>>(
      [this, &message, meanwhile = std::move(meanwhile)](Callback<absl::StatusOr<bool>> then) {
        BeginRead(message, std::move(then));
        meanwhile();
      });
}

Await<absl::Status> Reactor::Write(const Message& message) {
  Serialize(message, buffer_);
  return WriteBuffer(Waiting::kToWrite);
}

Await<absl::Status> Reactor::WriteAtLeisure(const Message& message) {
  const grpc::Slice copy(message.SerializeAsString());
  buffer_ = grpc::ByteBuffer(&copy, 1);
  return WriteBuffer(Waiting::kAtLeisure);
}

Await<absl::Status> Reactor::WriteBuffer(Waiting waiting) {
  written_bytes_ = static_cast<int64_t>(buffer_.Length());
  record.sent_bytes += written_bytes_;
  return Await<absl::Status>([this, waiting](Callback<absl::Status> then) {
    std::unique_lock lock(mutex_);
    if (const absl::Status interruption = interruption_; !interruption.ok()) {
      lock.unlock();
      return then(interruption);
    }
    after_write_ = std::move(then);
    BeginWait(waiting);
    StartWrite(&buffer_);
  });
}

void Reactor::WriteLast(const Message& message) {
  Serialize(message, buffer_);
  record.sent_bytes += static_cast<int64_t>(buffer_.Length());
  visit_->ShrinkRoom(static_cast<int64_t>(buffer_.Length()));
  const std::lock_guard lock(mutex_);
  has_last_message_ = true;
}

void Reactor::WhenCancelled(std::function<void()> hook) {
  std::unique_lock lock(mutex_);
  if (interruption_.ok()) {
    when_cancelled_ = std::move(hook);
    return;
  }
  lock.unlock();
  hook();
}

absl::Status Reactor::StillWanted() const {
  if (const std::lock_guard lock(mutex_); !interruption_.ok()) return interruption_;
  if (std::chrono::system_clock::now() >= context_.deadline()) return PastDeadline();
  return context_.IsCancelled() ? runtime::CallerGone() : absl::OkStatus();
}

absl::Status Reactor::BeginToCommit() {
  RETURN_IF_ERROR(StillWanted());
  visit_->Keep();
  const std::lock_guard lock(mutex_);
  is_committed_ = interruption_.ok();
  return interruption_;
}

void Reactor::SetOperation(std::string_view operation, std::string_view routine) {
  record.operation = operation;
  const std::lock_guard lock(mutex_);
  info_.operation = routine.empty() ? operation : routine;
}

absl::Status Reactor::SetNamespace(const std::string& name_space, bool uses_its_tensors) {
  Lock lock(mutex_);
  if (!identity.is_named()) info_.caller = name_space;
  if (uses_its_tensors) info_.name_space = name_space;
  lock.unlock();
  return visit_->SetNamespace(name_space);
}

void Reactor::AddTensor(const std::string& name) {
  constexpr size_t kShown = 4;
  const std::lock_guard lock(mutex_);
  if (info_.tensors.size() < kShown && store::CheckKey({info_.name_space, name}).ok()) {
    info_.tensors.push_back(name);
  }
}

void Reactor::Follow(std::shared_ptr<runtime::Errand> errand) {
  Lock lock(mutex_);
  const std::shared_ptr<runtime::Errand> old = std::exchange(errand_, errand);
  const bool is_over = !interruption_.ok();
  lock.unlock();
  if (is_over && errand) errand->Cancel();
}

void Reactor::SetWait(Wait wait) {
  Follow(nullptr);
  const std::lock_guard lock(mutex_);
  otherwise_ = wait;
}

runtime::Budget::Evict Reactor::evictor() {
  return [weak = weak_from_this()](const absl::Status& why) {
    const std::shared_ptr<Reactor> self = weak.lock();
    if (!self) return;
    Lock lock(self->mutex_);
    if (!self->is_committed_) self->Interrupt(std::move(lock), why, kLastPatience);
  };
}

RequestInfo Reactor::Describe() const {
  const std::lock_guard lock(mutex_);
  RequestInfo info = info_;
  if (identity.is_named()) {
    info.caller = identity.name;
  } else if (!info.caller.empty()) {
    info.caller.insert(0, "namespace ");
  }
  info.peer = record.peer;
  info.request_id = absl::CHexEscape(record.request_id);
  info.age = std::chrono::floor<std::chrono::milliseconds>(Clock::now() - arrival_);
  info.committed = is_committed_;
  info.memory_bytes = errand_ ? errand_->memory_bytes() : 0;
  const Wait of_handler = visit_->waits_for_room() ? Wait::kMemory
                          : errand_                ? errand_->waits_for()
                                                   : otherwise_;
  info.waits_for = Name(waiting_ == Waiting::kForNothing ? of_handler
                        : waiting_ == Waiting::kToRead   ? Wait::kUpload
                                                         : Wait::kDownload);
  return info;
}

// A client repeats a read that is dropped with no status, so only a second request drops a call
// whose caller is slow to read.
bool Reactor::Stop(std::string_view by_whom) {
  const std::string message = absl::StrCat("the request was cancelled by ", by_whom);
  Lock lock(mutex_);
  const bool is_committed = is_committed_;
  if (!interruption_.ok()) patience_ = {};
  Interrupt(std::move(lock),
            is_committed
                ? Error(Reason::kOutcomeUnknown, message, ", after its write had begun to land")
                : Error(Reason::kStopped, message),
            options_.stall_timeout);
  return is_committed;
}

void Reactor::OnReadDone(bool ok) {
  const int64_t bytes = ok ? static_cast<int64_t>(buffer_.Length()) : 0;
  record.received_bytes += bytes;
  const absl::Status interruption = EndWait(bytes);
  absl::StatusOr<bool> result = ok;
  if (!interruption.ok()) {
    result = interruption;
  } else if (absl::Status status = ok ? Parse(*reading_into_) : absl::OkStatus(); !status.ok()) {
    result = status;
  }
  buffer_.Clear();
  std::exchange(after_read_, nullptr)(std::move(result));
}

void Reactor::OnWriteDone(bool ok) {
  buffer_.Clear();
  absl::Status status = EndWait(written_bytes_);
  if (!ok) status.Update(runtime::CallerGone());
  std::exchange(after_write_, nullptr)(std::move(status));
}

void Reactor::OnCancel() {
  // gRPC does not say why. A deadline is rounded up on the wire, so the caller's comes a little
  // sooner.
  const auto slack = (Clock::now() - arrival_) / 50 + std::chrono::milliseconds(10);
  const bool late = std::chrono::system_clock::now() + slack >= context_.deadline();
  Lock lock(mutex_);
  interruption_.Update(late ? PastDeadline() : runtime::CallerGone());
  CancelWaits(std::move(lock));
}

void Reactor::OnDone() {
  const std::shared_ptr<Reactor> self = shared_from_this();
  buffer_.Clear();
  const absl::Status interruption = EndWait(0);
  {
    const std::lock_guard lock(mutex_);
    is_done_ = true;
  }
  SetWait(Wait::kNothing);
  if (visit_) visit_->Leave();
  // A caller that left may look like one that sent too little, and a stalled one like one that
  // left.
  if (!interruption.ok() && (!record.status.ok() || has_last_message_))
    record.status = interruption;
  record.elapsed = Clock::now() - arrival_;
  done_(*this);
}

void Reactor::BeginRead(Message& message, Callback<absl::StatusOr<bool>> then) {
  reading_into_ = &message;
  after_read_ = std::move(then);
  const std::lock_guard lock(mutex_);
  BeginWait(Waiting::kToRead);
  StartRead(&buffer_);
}

absl::Status Reactor::Parse(Message& message) {
  int64_t bytes = static_cast<int64_t>(buffer_.Length());
  {
    grpc::ProtoBufferReader reader(&buffer_);
    ASSIGN_OR_RETURN(const int64_t added,
                     proto::Screen(reader, *message.GetDescriptor(), options_.limits));
    bytes += added;
  }
  if (!grpc::SerializationTraits<Message>::Deserialize(&buffer_, &message).ok()) {
    return Error(Reason::kInvalidProgram, "the request is not a valid ", message.GetTypeName(),
                 "; is all its text UTF-8?");
  }
  visit_->ShrinkRoom(bytes);
  return absl::OkStatus();
}

absl::Status Reactor::EndWait(int64_t bytes) {
  const std::lock_guard lock(mutex_);
  const bool was_timed = is_in_timed_wait();
  waiting_ = Waiting::kForNothing;
  if (!was_timed) return interruption_;
  --timed_waits_;
  const std::chrono::duration<double> earned(static_cast<double>(bytes) /
                                             static_cast<double>(options_.min_transfer_rate));
  patience_ +=
      std::chrono::duration_cast<Clock::duration>(earned) - (Clock::now() - waiting_since_);
  patience_ = std::min(patience_, options_.stall_timeout);
  return interruption_;
}

void Reactor::BeginWait(Waiting waiting) {
  waiting_ = waiting;
  waiting_since_ = Clock::now();
  if (is_in_timed_wait()) ++timed_waits_;
}

void Reactor::StopWaiting() {
  if (waiting_ == Waiting::kToRead) {
    End(interruption_);
  } else if (waiting_ != Waiting::kForNothing) {
    context_.TryCancel();  // A status would queue behind the message that is not being read.
  }
}

void Reactor::End(const absl::Status& status) {
  if (std::exchange(ended_, true)) return;
  record.status = status;
  if (ReasonOf(status) == Reason::kOverloaded) {
    context_.AddTrailingMetadata("grpc-retry-pushback-ms", absl::StrCat(kRetryHint.count()));
  }
  if (!status.ok()) {
    context_.AddTrailingMetadata(proto::kReasonTrailer, std::string(Name(ReasonOf(status))));
    Finish({static_cast<grpc::StatusCode>(status.code()), Shortened(status.message())});
  } else if (has_last_message_) {
    BeginWait(Waiting::kToWrite);
    StartWriteAndFinish(&buffer_, {}, grpc::Status::OK);
  } else {
    Finish(grpc::Status::OK);
  }
}

}  // namespace tensift::rpc
