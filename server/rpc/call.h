// One RPC as its handler sees it, with no gRPC in sight. Every method is served as a stream, even
// those that are unary in the .proto: gRPC would buffer a unary request before asking anyone.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "google/protobuf/message.h"
#include "server/monitor/record.h"
#include "server/rpc/task.h"
#include "server/rpc/tokens.h"
#include "server/runtime/budget.h"

namespace tensift::rpc {

class Call {
 public:
  using Message = google::protobuf::Message;

  virtual ~Call() = default;

  // Waits for room in the intake, then reads a message into it. Yields false if the caller has
  // sent its last. The room is held until the next Read, LeaveIntake or the end of the call.
  virtual Await<absl::StatusOr<bool>> Read(Message& message) = 0;
  virtual void LeaveIntake() = 0;
  // Waits for room in the intake for a large last message, which holds it until it has gone.
  virtual Await<absl::Status> ReserveForReply() = 0;
  // Whether a Read would have to wait for room.
  virtual bool IntakeIsFull() const = 0;
  // Whether its request is large, and has taken the room that is kept for reading small ones.
  virtual bool HasIntakesReserve() const = 0;

  // As Read, but it takes no room in the intake, since the handler has reserved memory for the
  // message. `meanwhile` runs while that travels.
  virtual Await<absl::StatusOr<bool>> ReadReserved(Message& message,
                                                   std::function<void()> meanwhile) = 0;

  // Ends when the transport has taken the message, so a slow reader slows only its own call.
  virtual Await<absl::Status> Write(const Message& message) = 0;
  // The same with a copy of a small message, which the reader may leave unread for any time.
  virtual Await<absl::Status> WriteAtLeisure(const Message& message) = 0;
  // Sends the message together with the status, if the handler then returns OK.
  virtual void WriteLast(const Message& message) = 0;

  // `hook` runs once the caller has gone, its deadline has passed or the server has interrupted the
  // call, which may be now.
  virtual void WhenCancelled(std::function<void()> hook) = 0;

  // Refuses if one of those has happened by now, though the hook may not have run yet. Safe on any
  // thread while the handler runs.
  virtual absl::Status StillWanted() const = 0;
  // The same, just before a write lands. After it, the call is never said to have changed nothing.
  virtual absl::Status BeginToCommit() = 0;

  // Says what the call is about, to the log and to those who list calls. A caller that has no name
  // is from then on known by the namespace, whose name must be well formed, and may lose its place
  // over that.
  virtual void SetOperation(std::string_view operation, std::string_view routine) = 0;
  virtual absl::Status SetNamespace(const std::string& name_space, bool uses_its_tensors) = 0;
  // It passes over a name that is malformed, and any after the first few.
  virtual void AddTensor(const std::string& name) = 0;
  // The call cancels the errand if it is interrupted, and keeps it until its reply has gone.
  virtual void Follow(std::shared_ptr<runtime::Errand> errand) = 0;
  // It drops any errand, and is said to wait for that.
  virtual void SetWait(Wait wait) = 0;

  virtual runtime::Party party() const = 0;
  // It may outlive the call.
  virtual runtime::Budget::Evict evictor() = 0;

  // These two are for other calls' handlers, on any thread.
  virtual RequestInfo Describe() const = 0;
  // Returns whether it had begun to commit.
  virtual bool Stop(std::string_view by_whom) = 0;

  // Reads a message that must come.
  Task ReadRequest(Message& message);

  // Notes the namespace for the log, and checks that the caller may do that to its tensors.
  absl::Status Permit(const std::string& name_space, store::Access access);

  uint64_t number = 0;    // In the roster, if it is listed.
  Identity identity;      // It does not change once the call is listed.
  std::string upload_id;  // From its header, if it has one.
  monitor::Record record;
};

}  // namespace tensift::rpc
