#include "server/rpc/exchange.h"

#include <algorithm>
#include <functional>
#include <iterator>
#include <ranges>
#include <utility>

#include "absl/strings/match.h"
#include "core/program/routines.h"
#include "proto/tensor_codec.h"

namespace tensift::rpc {
namespace {

using proto::Elements;

// More than a reply's stats take, or its entry for one resident tensor, shape or kept value.
constexpr int64_t kEntryBytes = kKiB;

// A watch's answer up to this size is one message, which may wait for its reader for ever.
constexpr int64_t kSmallAnswerBytes = 64 * kKiB;

// What to call a program in the log and the metrics: its last computing step, or else its last.
std::string_view MainOperation(const Program& program) {
  for (const Step& step : std::views::reverse(program.steps)) {
    if (Computes(step.operation)) return Name(step.operation);
  }
  return program.steps.empty() ? monitor::Record::kNoSteps : Name(program.steps.back().operation);
}

// Such as "sort", which says more to an operator. Empty if there is none.
std::string_view LastRoutine(const Program& program) {
  for (const Step& step : std::views::reverse(program.steps)) {
    const auto* call = std::get_if<op::Routine>(&step.operation);
    if (const RoutineRow* row = call ? FindRoutine(call->function) : nullptr) return row->name;
  }
  return "";
}

// What a program takes once it has been decoded and planned, if that is much.
int64_t ProgramBytes(const v1::ExecuteRequest& request) {
  constexpr int64_t kSlight = 16 * kKiB;
  constexpr int64_t kItemBytes = 512;
  const int64_t items = request.steps_size() + request.inputs_size() + request.outputs_size();
  const auto bytes = static_cast<int64_t>(items * kItemBytes +
                                          2 * (request.steps().SpaceUsedExcludingSelfLong() +
                                               request.outputs().SpaceUsedExcludingSelfLong()));
  return bytes > kSlight ? bytes : 0;
}

// The same for a request that became `program`. A short text can make a long one.
int64_t ProgramBytes(const v1::ExecuteRequest& request, const Program& program) {
  // Only through a variable can a text use a list twice.
  constexpr size_t kShortText = 128;
  const std::string_view text = request.text();
  if (text.size() <= kShortText && !absl::StrContains(text, '=')) return ProgramBytes(request);
  v1::ExecuteRequest as_steps;
  proto::Encode(program, Elements::kInChunks, as_steps);
  int64_t bytes = ProgramBytes(as_steps);
  for (const auto& [name, list] : program.inputs) bytes += list.buffer.size();
  return bytes;
}

bool IsSmallAnswer(const Reply& reply) {
  int64_t bytes = 0;
  for (const auto& [name, output] : reply.outputs) {
    if (output.has_elements()) bytes += output.byte_size();
  }
  return bytes <= kSmallAnswerBytes;
}

}  // namespace

std::optional<store::Access> AccessOf(const Program& program) {
  const auto keeps = [](const Output& output) { return output.keep != Keep::kNever; };
  if (Writes(program) || std::ranges::any_of(program.outputs, keeps)) return store::Access::kWrite;
  if (program.release.empty() && std::ranges::all_of(program.steps, Computes, &Step::operation)) {
    return std::nullopt;
  }
  return store::Access::kRead;
}

Task Exchange::Admit(const v1::ExecuteRequest& request, Elements elements) {
  absl::StatusOr<Program> program = proto::Decode(request, elements, backend_.limits);
  CO_RETURN_IF_ERROR(program.status());
  if (!call_.record.is_watch()) call_.SetOperation(MainOperation(*program), LastRoutine(*program));
  if (const std::optional<store::Access> access = AccessOf(*program)) {
    CO_RETURN_IF_ERROR(call_.Permit(program->name_space, *access));
  } else {
    const bool is_name = store::CheckNamespace(program->name_space).ok();
    CO_RETURN_IF_ERROR(
        call_.SetNamespace(is_name ? program->name_space : "", /*uses_its_tensors=*/false));
  }
  encoding_ = program->encoding;
  const int64_t program_bytes = ProgramBytes(request, *program);
  absl::StatusOr<ops::Loan> loan = Borrow(request, *program);
  CO_RETURN_IF_ERROR(loan.status());
  store::Ticket seen = 0;
  absl::StatusOr<std::shared_ptr<runtime::Job>> prepared = backend_.engine.Prepare(
      *std::move(program), {call_.party(), call_.evictor(), program_bytes, *std::move(loan)},
      &seen);
  if (!prepared.ok()) {
    CO_RETURN_IF_ERROR(co_await Durable(call_, backend_.engine.data_dir(), seen));
    co_return prepared.status();
  }
  job_ = *std::move(prepared);
  if (call_.record.is_watch()) {
    job_->GiveWayToWriters();
  } else {
    call_.record.stats.device = job_->device();
    for (const auto& [name, is_written] : job_->plan().residents()) call_.AddTensor(name);
  }
  call_.Follow(job_);

  // One chunk is copied while another comes.
  const int64_t transit =
      elements == Elements::kInChunks ? 2 * backend_.limits.max_message_bytes : 0;
  CO_RETURN_IF_ERROR(co_await Await<absl::Status>([this, transit](auto then) {
    job_->Admit(transit, call_.HasIntakesReserve(), std::move(then));
  }));
  for (const auto& [name, input] : job_->program().inputs) {
    const auto sent = request.inputs().find(name);
    if (sent == request.inputs().end()) continue;
    CO_RETURN_IF_ERROR(assembler_.Expect(name, sent->second, input));
  }
  co_return absl::OkStatus();
}

Task Exchange::AdmitRequest() {
  v1::ExecuteRequest request;
  CO_RETURN_IF_ERROR(co_await call_.ReadRequest(request));
  co_return co_await Admit(request, Elements::kInMessage);
}

Task Exchange::AdmitUpload() {
  const Uploads::Opening opening(backend_.uploads, call_);
  v1::ExecuteBidiRequest part;
  CO_RETURN_IF_ERROR(co_await call_.ReadRequest(part));
  if (!part.has_program()) {
    co_return Error(Reason::kInvalidProgram, "the first message must hold the program");
  }
  CO_RETURN_IF_ERROR(co_await Admit(part.program(), Elements::kInChunks));
  part.Clear();
  call_.LeaveIntake();
  opening.SendTo(&assembler_);
  co_return co_await TakeChunks();
}

Task Exchange::Run(bool may_stream) {
  call_.LeaveIntake();
  CO_RETURN_IF_ERROR(assembler_.Finish());
  if (encoding_ == Encoding::kLists) {
    absl::StatusOr<Buffer> room = job_->ReserveForLists();
    CO_RETURN_IF_ERROR(room.status());
    list_room_ = *std::move(room);
  }
  const bool one_message = !may_stream || encoding_ == Encoding::kLists;
  using Outcome = absl::StatusOr<runtime::Response>;
  Outcome response = co_await Await<Outcome>([this, one_message](auto then) {
    job_->Run(std::bind_front(&Exchange::BeforeCommit, this, one_message), std::move(then));
  });
  job_ = nullptr;
  CO_RETURN_IF_ERROR(response.status());
  response_ = *std::move(response);
  if (!call_.record.is_watch()) call_.record.stats = reply().stats;
  co_return absl::OkStatus();
}

Task Exchange::SendUnary() {
  v1::ExecuteStreamResponse part;
  CO_RETURN_IF_ERROR(EncodeReply(/*with_elements=*/true, *part.mutable_header()));
  co_return co_await SendLast(part, part.header());
}

Task Exchange::SendStream() {
  v1::ExecuteStreamResponse part;
  CO_RETURN_IF_ERROR(co_await SendAllButLast(part, encoding_ == Encoding::kLists));
  co_return co_await SendLast(part, part);
}

Task Exchange::SendAnswer(bool is_last) {
  v1::ExecuteStreamResponse part;
  const bool is_small = IsSmallAnswer(reply());
  CO_RETURN_IF_ERROR(co_await SendAllButLast(part, is_small || encoding_ == Encoding::kLists));
  part.set_ends_answer(true);
  if (is_last) co_return co_await SendLast(part, part);
  const bool may_wait = is_small && part.ByteSizeLong() <= kSmallAnswerBytes + kEntryBytes;
  Await<absl::Status> written = may_wait ? call_.WriteAtLeisure(part) : call_.Write(part);
  part = {};
  response_ = {};
  if (may_wait) {
    list_room_ = {};
    call_.SetWait(Wait::kDownload);
  }
  co_return co_await written;
}

absl::StatusOr<ops::Loan> Exchange::Borrow(const v1::ExecuteRequest& request,
                                           const Program& program) {
  const std::optional<Sharing> sharing = proto::DecodeSharing(request);
  if (!sharing) return ops::Loan();
  ASSIGN_OR_RETURN(attachment_, backend_.attachments.Find(sharing->id));
  return attachment_->Lend(*sharing, program.inputs);
}

absl::Status Exchange::EncodeReply(bool with_elements, v1::ExecuteResponse& message) const {
  for (const auto& [name, offset] : response_.in_room) {
    (*message.mutable_outputs())[name].set_shared_offset(offset);
  }
  if (with_elements) return proto::Encode(reply(), encoding_, message);
  proto::EncodeHeader(reply(), message);
  return absl::OkStatus();
}

// A write must not land if its caller has given up, or if its reply is going to be refused.
absl::Status Exchange::BeforeCommit(bool one_message, const TensorMap& outputs) const {
  if (attachment_) RETURN_IF_ERROR(attachment_->CheckStillLent());
  if (!one_message) return call_.BeginToCommit();
  const Program& program = job_->program();
  int64_t spare = kEntryBytes * (std::ssize(program.steps) + 2);
  for (const Output& output : program.outputs) {
    if (output.keep != Keep::kNever) spare += kEntryBytes + std::ssize(output.name);
  }
  v1::ExecuteResponse message;
  RETURN_IF_ERROR(proto::Encode(Reply{outputs}, encoding_, message));
  RETURN_IF_ERROR(
      proto::CheckReplySize(static_cast<int64_t>(message.ByteSizeLong()) + spare, encoding_));
  return call_.BeginToCommit();
}

// A caller sends little until it is asked, so each chunk is copied while the next one comes.
Task Exchange::TakeChunks() {
  v1::ExecuteBidiRequest part;
  proto::Assembler::Piece piece;
  const auto copy = [&piece] { std::exchange(piece, {}).Copy(); };
  while (true) {
    const absl::StatusOr<bool> came = co_await call_.ReadReserved(part, copy);
    if (!came.ok() || !*came) co_return came.status();
    if (!part.has_chunk()) {
      co_return Error(Reason::kInvalidProgram, "each message after the first must hold a chunk");
    }
    absl::StatusOr<proto::Assembler::Piece> accepted = assembler_.Accept(part.chunk());
    CO_RETURN_IF_ERROR(accepted.status());
    piece = *std::move(accepted);
    part.Clear();
  }
}

Task Exchange::SendAllButLast(v1::ExecuteStreamResponse& part, bool one_message) {
  Reply& reply = response_.reply;
  CO_RETURN_IF_ERROR(EncodeReply(/*with_elements=*/one_message, *part.mutable_header()));
  if (one_message) co_return absl::OkStatus();
  while (!reply.outputs.empty()) {
    auto output = reply.outputs.extract(reply.outputs.begin());
    const auto pin = response_.pinned.outputs.extract(output.key());
    while (pin && !pin.mapped()->done()) {
      CO_RETURN_IF_ERROR(co_await call_.Write(part));
      part.mutable_chunk()->clear_data();  // Which frees the buffer that the next one takes.
      const absl::StatusOr<Buffer> bytes = response_.pinned.Next(*pin.mapped());
      CO_RETURN_IF_ERROR(bytes.status());
      part.mutable_chunk()->set_name(output.key());
      part.mutable_chunk()->set_data(proto::ShareBytes(*bytes));
    }
    if (pin) continue;
    TensorMap one;
    one.insert(std::move(output));
    proto::Splitter splitter(std::move(one));
    while (!splitter.done()) {
      CO_RETURN_IF_ERROR(co_await call_.Write(part));
      splitter.Next(*part.mutable_chunk());
    }
  }
  co_return absl::OkStatus();
}

// `message` is `part`, or lies in it. Lists keep their room until the transport has taken them.
Task Exchange::SendLast(v1::ExecuteStreamResponse& part, const Call::Message& message) {
  if (encoding_ != Encoding::kLists) {
    call_.WriteLast(message);
    co_return absl::OkStatus();
  }
  Await<absl::Status> written = call_.Write(message);
  part = {};
  co_return co_await written;
}

}  // namespace tensift::rpc
