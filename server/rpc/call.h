// One RPC as its handler sees it, with no gRPC in sight. Every method is served as a stream, even
// those that are unary in the .proto: gRPC would buffer a unary request before asking anyone.
#pragma once

#include <functional>

#include "absl/status/statusor.h"
#include "google/protobuf/message.h"
#include "server/monitor/record.h"
#include "server/rpc/task.h"
#include "server/rpc/tokens.h"

namespace tensift::rpc {

class Call {
 public:
  using Message = google::protobuf::Message;

  virtual ~Call() = default;

  // Waits for room in the intake, then reads a message into it. Yields false if the caller has
  // sent its last. The room is held until the next Read, LeaveIntake or the end of the call.
  virtual Await<absl::StatusOr<bool>> Read(Message& message) = 0;
  virtual void LeaveIntake() = 0;
  // Whether a Read would have to wait for room.
  virtual bool IntakeIsFull() const = 0;

  // The same for a handler that has reserved memory for the message itself. `meanwhile` runs
  // while the message travels.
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

  // Refuses if one of those has happened by now, though the hook may not have run yet. Ask just
  // before a commit. Safe on any thread while the handler runs.
  virtual absl::Status StillWanted() const = 0;

  // Reads a message that must come.
  Task ReadRequest(Message& message);

  // Notes the namespace for the log, and checks that the caller may do that to its tensors.
  absl::Status Permit(const std::string& name_space, store::Access access);

  Grant grant;
  monitor::Record record;
};

}  // namespace tensift::rpc
