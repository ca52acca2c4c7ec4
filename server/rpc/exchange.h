// One run of a program for a call: from its request, through a job, to the messages of its reply.
#pragma once

#include <memory>
#include <optional>

#include "proto/chunks.h"
#include "proto/service_codec.h"
#include "server/rpc/handlers.h"

namespace tensift::rpc {

// What a program does to the tensors and kept values of its namespace, if anything.
std::optional<store::Access> AccessOf(const Program& program);

// Admit it in one of three ways, then Run it, then send the reply in one of three.
class Exchange {
 public:
  Exchange(Call& call, const Backend& backend) : call_(call), backend_(backend) {}

  // Checks the program, waits for its memory, and takes the elements that the request carries.
  Task Admit(const v1::ExecuteRequest& request, proto::Elements elements);
  // These two read the request first.
  Task AdmitRequest();
  Task AdmitUpload();

  // Unless `may_stream`, a write whose reply would not fit one message is refused.
  Task Run(bool may_stream);
  const Reply& reply() const { return response_.reply; }

  Task SendUnary();
  Task SendStream();
  // As one of a watch's answers. The call goes on unless `is_last`.
  Task SendAnswer(bool is_last);

 private:
  absl::StatusOr<ops::Loan> Borrow(const v1::ExecuteRequest& request, const Program& program);
  absl::Status EncodeReply(bool with_elements, v1::ExecuteResponse& message) const;
  absl::Status BeforeCommit(bool one_message, const TensorMap& outputs) const;
  Task TakeChunks();
  // Sends the reply but for its last message, which it leaves in `part`.
  Task SendAllButLast(v1::ExecuteStreamResponse& part, bool one_message);
  Task SendLast(v1::ExecuteStreamResponse& part, const Call::Message& message);

  Call& call_;
  const Backend& backend_;
  std::shared_ptr<const runtime::Attachment> attachment_;  // If the request names shared memory.
  std::shared_ptr<runtime::Job> job_;
  proto::Assembler assembler_{"input"};
  Encoding encoding_ = Encoding::kBytes;
  Buffer list_room_;  // Bytes are sent from the outputs' own buffers, but lists need more.
  runtime::Response response_;
};

}  // namespace tensift::rpc
