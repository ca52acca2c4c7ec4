// The calls of a Connection that run a program.

#include <utility>

#include "client/cpp/call.h"
#include "client/cpp/channel.h"
#include "client/cpp/transfer.h"
#include "client/cpp/uploader.h"
#include "proto/chunks.h"
#include "proto/service_codec.h"

namespace tensift {

// Sends one program, and takes its reply.
class Connection::ProgramCall {
 public:
  ProgramCall(Call& call, const Program& program) : call_(call), program_(program) {}

  // Whether the server has begun a reply.
  bool has_run() const { return has_run_; }

  absl::StatusOr<Reply> Execute(std::optional<int64_t> expected_bytes) {
    const std::optional<Route>& chosen = call_.options().route;
    if (const std::optional<int64_t> room = RoomFor(program_, expected_bytes); room && !chosen) {
      absl::StatusOr<Reply> reply = call_.Persist([&] { return InSharedMemory(*room); });
      // A step cannot overwrite an input that is lent, so messages may take less memory.
      const Reason reason = ReasonOf(reply.status());
      const bool may_pass = reason == Reason::kValueLost || reason == Reason::kMemoryLimit;
      if (!may_pass || (has_run_ && Writes(program_))) return reply;
    }
    const Route route = chosen ? *chosen : ChooseRoute(program_, expected_bytes);
    if (route == Route::kBidi) return call_.Persist([&] { return Upload(); });

    v1::ExecuteRequest request;
    proto::Encode(program_, proto::Elements::kInMessage, request);
    if (route == Route::kUnary) {
      // A server refuses a reply for its size before it stores anything, so the repeat is safe.
      absl::StatusOr<Reply> reply = InOneMessage(request);
      if (chosen || ReasonOf(reply.status()) != Reason::kReplyTooLarge) return reply;
    }
    return call_.Persist(
        [&] { return Download(*call_.stub().ExecuteStream(call_.Begin(), request)); });
  }

  absl::StatusOr<Reply> Watch(Stub& stub, const VersionMap& seen) {
    v1::WatchRequest request;
    proto::Encode(program_, proto::Elements::kInMessage, *request.mutable_program());
    request.mutable_seen_versions()->insert(seen.begin(), seen.end());
    request.set_once(true);
    return call_.Persist([&] { return Download(*stub.Watch(call_.Begin(), request)); });
  }

 private:
  absl::StatusOr<Reply> InSharedMemory(int64_t room_bytes) {
    loan_ = lender().Lend(program_.inputs, room_bytes);
    if (!loan_) return Error(Reason::kValueLost, "there is no shared memory");
    v1::ExecuteRequest request;
    proto::Encode(program_, proto::Elements::kInChunks, request);
    proto::Encode(loan_->sharing, request);
    absl::StatusOr<Reply> reply = Download(*call_.stub().ExecuteStream(call_.Begin(), request));
    if (!reply.ok() && !call_.was_turned_away()) lender().Recall(*loan_);
    loan_.reset();
    return reply;
  }

  Lender& lender() const { return call_.connection().lender(); }

  absl::StatusOr<Reply> InOneMessage(const v1::ExecuteRequest& request) {
    ASSIGN_OR_RETURN(const v1::ExecuteResponse response, call_.Unary(&Stub::Execute, request));
    proto::Assembler assembler("output");
    ASSIGN_OR_RETURN(Reply reply, BeginReply(response, assembler));
    RETURN_IF_ERROR(assembler.Finish());
    return reply;
  }

  // Allocates the outputs that `header` announces, and has `assembler` fill them.
  absl::StatusOr<Reply> BeginReply(const v1::ExecuteResponse& header, proto::Assembler& assembler) {
    has_run_ = true;
    ASSIGN_OR_RETURN(Reply reply, proto::Decode(header));
    Allocator& allocator = *call_.options().allocator;
    if (loan_) {
      RETURN_IF_ERROR(lender().Collect(*loan_, proto::SharedOffsets(header.outputs()),
                                       reply.outputs, allocator));
    }
    RETURN_IF_ERROR(AllocateOutputs(program_, reply, allocator));
    for (const auto& [name, tensor] : reply.outputs) {
      RETURN_IF_ERROR(assembler.Expect(name, header.outputs().at(name), tensor));
    }
    return reply;
  }

  absl::StatusOr<Reply> Upload() {
    grpc::ClientContext* const context = call_.Begin();
    Uploader uploader(call_, program_.inputs, *context);
    const auto stream = call_.stub().ExecuteBidi(context);
    v1::ExecuteBidiRequest message;
    proto::Encode(program_, proto::Elements::kInChunks, *message.mutable_program());
    // A write fails once the server has refused, and Download then finds out why.
    bool open = stream->Write(message);
    while (open && uploader.Next(*message.mutable_chunk()) && (open = stream->Write(message))) {
      uploader.Sent();
    }
    stream->WritesDone();
    return Download(*stream);
  }

  template <class Stream>
  absl::StatusOr<Reply> Download(Stream& stream) {
    proto::Assembler assembler("output");
    absl::StatusOr<Reply> reply = Error(Reason::kInternal, "the server sent no reply");
    absl::Status received;
    v1::ExecuteStreamResponse message;
    if (stream.Read(&message) && message.has_header()) {
      reply = BeginReply(message.header(), assembler);
      received = reply.status();
    }
    Progress progress{Progress::Direction::kDownload, 0, assembler.expected_bytes()};
    while (received.ok() && stream.Read(&message)) {
      received = assembler.Add(message.chunk());
      call_.Advance(progress, std::ssize(message.chunk().data()));
    }
    RETURN_IF_ERROR(call_.Finish(stream, received));
    RETURN_IF_ERROR(assembler.Finish());
    return reply;
  }

  Call& call_;
  const Program& program_;
  std::optional<Lender::Loan> loan_;
  bool has_run_ = false;
};

absl::StatusOr<Reply> Connection::Execute(const Program& program, const CallOptions& options,
                                          absl::FunctionRef<absl::Status(Reply&)> finish) const {
  const bool writes = Writes(program);
  Call call(*this, options, writes ? Call::Kind::kWrite : Call::Kind::kRead);
  ProgramCall carrier(call, program);
  const uint64_t form = FormOf(program);
  absl::StatusOr<Reply> reply = carrier.Execute(reply_sizes_.Expected(form));
  absl::Status status = reply.ok() ? finish(*reply) : reply.status();
  if (status.ok()) {
    reply_sizes_.Note(form, ElementBytes(reply->outputs));
    return reply;
  }
  if (!writes || !carrier.has_run() || ReasonOf(status) == Reason::kOutcomeUnknown) return status;
  return Error(Reason::kOutcomeUnknown, status.message(),
               "; the write landed, but its reply is lost");
}

// A server takes only so many calls on one connection, and the next would wait for a watch to end.
absl::StatusOr<std::shared_ptr<Connection::Channel>> Connection::ChannelForWatch() const {
  constexpr int kWatchesOnOneChannel = 64;
  const std::lock_guard lock(mutex_);
  for (const std::shared_ptr<Channel>& channel : watch_channels_) {
    if (channel.use_count() <= kWatchesOnOneChannel) return channel;
  }
  ASSIGN_OR_RETURN(std::shared_ptr<grpc::Channel> channel, OpenChannel(options_));
  return watch_channels_.emplace_back(std::make_shared<Channel>(std::move(channel)));
}

absl::StatusOr<Reply> Connection::Watch(const Program& program, const VersionMap& seen,
                                        const CallOptions& options) const {
  ASSIGN_OR_RETURN(const std::shared_ptr<Channel> channel, ChannelForWatch());
  Call call(*this, options, seen.empty() ? Call::Kind::kRead : Call::Kind::kWait);
  return ProgramCall(call, program).Watch(channel->stub, seen);
}

}  // namespace tensift
