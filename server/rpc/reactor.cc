#include "server/rpc/reactor.h"

#include <algorithm>
#include <string>
#include <utility>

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
                 runtime::Budget& intake, std::shared_ptr<runtime::Budget> share,
                 std::atomic<int>& timed_waits, std::function<void(Reactor&)> done)
    : context_(context),
      options_(options),
      intake_(intake),
      share_(std::move(share)),
      timed_waits_(timed_waits),
      done_(std::move(done)),
      patience_(options.stall_timeout) {}

void Reactor::Serve(Task handler) {
  handler.Start([self = shared_from_this()](const absl::Status& status) {
    self->LeaveIntake();
    const std::lock_guard lock(self->mutex_);
    self->End(status.ok() || self->interruption_.ok() ? status : self->interruption_);
  });
}

void Reactor::CheckProgress(Clock::time_point now) {
  const bool crowded = intake_bytes_ > 0 && intake_.waiting() + share_->waiting() > 0;
  const std::lock_guard lock(mutex_);
  if (!is_in_timed_wait()) return;
  if (!interruption_.ok()) return StopWaiting();  // The wait may have begun since.
  const Clock::duration waited = now - waiting_since_;
  if (waited < patience_ && !(crowded && waited > kCrowdedPatience)) return;
  interruption_ =
      Error(Reason::kTransferStalled, "the caller has ",
            waiting_ == Waiting::kToRead ? "sent" : "read", " too little for ",
            absl::FormatDuration(absl::Trunc(absl::FromChrono(waited), absl::Milliseconds(100))));
  StopWaiting();
}

void Reactor::Interrupt(const absl::Status& why) {
  std::unique_lock lock(mutex_);
  if (!interruption_.ok()) return;
  interruption_ = why;
  StopWaiting();
  const std::function<void()> hook = std::exchange(when_cancelled_, nullptr);
  lock.unlock();
  if (hook) hook();
}

Await<absl::StatusOr<bool>> Reactor::Read(Message& message) {
  return Await<absl::StatusOr<bool>>([this, &message](Callback<absl::StatusOr<bool>> then) {
    EnterIntake().Start([this, &message, then = std::move(then)](absl::Status status) mutable {
      status.ok() ? BeginRead(message, std::move(then)) : then(std::move(status));
    });
  });
}

Task Reactor::EnterIntake() {
  LeaveIntake();
  CO_RETURN_IF_ERROR(co_await Reserve(*share_, 1));
  const absl::Status status = co_await Reserve(intake_, options_.limits.max_message_bytes);
  if (status.ok()) {
    holds_share_ = true;
    intake_bytes_ = options_.limits.max_message_bytes;
  } else {
    share_->Release(1);
  }
  co_return status;
}

Await<absl::Status> Reactor::Reserve(runtime::Budget& budget, int64_t amount) {
  return Await<absl::Status>([this, &budget, amount](Callback<absl::Status> then) {
    const auto decided = std::make_shared<Callback<absl::Status>>(std::move(then));
    if (budget.Reserve(this, amount, options_.queue_timeout,
                       [decided](absl::Status status) { (*decided)(std::move(status)); })) {
      (*decided)(absl::OkStatus());
    } else {
      WhenCancelled([this, &budget] { budget.Withdraw(this, runtime::CallerGone()); });
    }
  });
}

void Reactor::LeaveIntake() { intake_.Release(intake_bytes_.exchange(0)); }

bool Reactor::IntakeIsFull() const {
  return share_->used() == share_->limit() ||
         intake_.limit() - intake_.used() < options_.limits.max_message_bytes;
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

void Reactor::OnReadDone(bool ok) {
  const int64_t bytes = ok ? static_cast<int64_t>(buffer_.Length()) : 0;
  record.received_bytes += bytes;
  if (std::exchange(holds_share_, false)) share_->Release(1);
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
  std::unique_lock lock(mutex_);
  interruption_.Update(late ? PastDeadline() : runtime::CallerGone());
  const std::function<void()> hook = std::exchange(when_cancelled_, nullptr);
  lock.unlock();
  if (hook) hook();
}

void Reactor::OnDone() {
  const std::shared_ptr<Reactor> self = shared_from_this();
  buffer_.Clear();
  const absl::Status interruption = EndWait(0);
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
  // The room that was taken for the largest message shrinks to fit this one.
  if (const int64_t spare = intake_bytes_ - bytes; spare > 0) {
    intake_bytes_ = bytes;
    intake_.Release(spare);
  }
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
