// The one gRPC reactor, which carries a Call for any handler.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>

#include "grpcpp/generic/callback_generic_service.h"
#include "server/rpc/call.h"
#include "server/rpc/entrance.h"
#include "server/rpc/options.h"

namespace tensift::rpc {

class Reactor final : public grpc::ServerGenericBidiReactor,
                      public Call,
                      public std::enable_shared_from_this<Reactor> {
 public:
  using Clock = runtime::Clock;

  // `timed_waits` counts the reactors that need CheckProgress. `done` runs when gRPC has no more
  // use for the reactor.
  Reactor(grpc::GenericCallbackServerContext& context, const Options& options,
          std::atomic<int>& timed_waits, std::function<void(Reactor&)> done);

  // Takes a place, as its `identity`. Call it once, before it reads.
  absl::Status Enter(Entrance& entrance, uint64_t connection);

  // Runs the handler, and ends the call with its status.
  void Serve(Task handler);

  // Ends the call if its caller has kept it waiting too long.
  void CheckProgress(Clock::time_point now);

  // Ends the call soon, with `why`. Any thread.
  void Interrupt(const absl::Status& why);

  Await<absl::StatusOr<bool>> Read(Message& message) override;
  void LeaveIntake() override;
  Await<absl::Status> ReserveForReply() override;
  bool IntakeIsFull() const override { return visit_->would_wait(); }
  bool HasIntakesReserve() const override { return visit_->holds_reserve(); }
  Await<absl::StatusOr<bool>> ReadReserved(Message& message,
                                           std::function<void()> meanwhile) override;
  Await<absl::Status> Write(const Message& message) override;
  Await<absl::Status> WriteAtLeisure(const Message& message) override;
  void WriteLast(const Message& message) override;
  void WhenCancelled(std::function<void()> hook) override;
  absl::Status StillWanted() const override;
  absl::Status BeginToCommit() override;
  void SetOperation(std::string_view operation, std::string_view routine) override;
  absl::Status SetNamespace(const std::string& name_space, bool uses_its_tensors) override;
  void AddTensor(const std::string& name) override;
  void Follow(std::shared_ptr<runtime::Errand> errand) override;
  void SetWait(Wait wait) override;
  runtime::Party party() const override { return visit_->party(); }
  runtime::Budget::Evict evictor() override;
  RequestInfo Describe() const override;
  bool Stop(std::string_view by_whom) override;

 private:
  enum class Waiting { kForNothing, kToRead, kToWrite, kAtLeisure };

  void OnReadDone(bool ok) override;
  void OnWriteDone(bool ok) override;
  void OnCancel() override;
  void OnDone() override;

  using Lock = std::unique_lock<std::mutex>;

  // A message on its way out has `patience` to leave, so that the status can follow it.
  void Interrupt(Lock lock, const absl::Status& why, Clock::duration patience);
  // Tells whatever the handler is waiting for that the call is over.
  void CancelWaits(Lock lock);
  Clock::time_point QueueDeadline() const { return Clock::now() + options_.queue_timeout; }
  void BeginRead(Message& message, Callback<absl::StatusOr<bool>> then);
  Await<absl::Status> WriteBuffer(Waiting waiting);
  absl::Status Parse(Message& message);
  // Credits the caller for `bytes`, and returns why the call is over, if it is.
  absl::Status EndWait(int64_t bytes);

  // These need mutex_.
  bool is_in_timed_wait() const {
    return waiting_ == Waiting::kToRead || waiting_ == Waiting::kToWrite;
  }
  void BeginWait(Waiting waiting);
  void StopWaiting();
  void End(const absl::Status& status);

  grpc::GenericCallbackServerContext& context_;
  const Options& options_;
  std::atomic<int>& timed_waits_;
  const std::function<void(Reactor&)> done_;
  const Clock::time_point arrival_ = Clock::now();

  // The handler's own, as it has one read or write in flight at most.
  grpc::ByteBuffer buffer_;
  int64_t written_bytes_ = 0;
  bool has_room_for_reply_ = false;
  Message* reading_into_ = nullptr;
  Callback<absl::StatusOr<bool>> after_read_;
  Callback<absl::Status> after_write_;

  mutable std::mutex mutex_;

  // Guarded by mutex_.
  absl::Status interruption_;             // Why the handler cannot go on.
  std::optional<Entrance::Visit> visit_;  // Set once, before the handler starts.
  bool is_committed_ = false;
  RequestInfo info_;
  std::shared_ptr<runtime::Errand> errand_;
  Wait otherwise_ = Wait::kNothing;  // While it has no errand.
  bool ended_ = false;
  bool is_done_ = false;
  bool has_last_message_ = false;
  std::function<void()> when_cancelled_;
  Waiting waiting_ = Waiting::kForNothing;
  Clock::time_point waiting_since_;
  // How long the caller may yet keep the call waiting. Waiting spends it and bytes earn it back,
  // so a caller that trickles runs out as surely as one that stalls.
  Clock::duration patience_;
};

}  // namespace tensift::rpc
