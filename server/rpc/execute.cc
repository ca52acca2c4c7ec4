// The three calls that run a program. They differ only in how elements travel.

#include <algorithm>
#include <functional>
#include <iterator>
#include <memory>
#include <optional>
#include <ranges>
#include <utility>

#include "proto/chunks.h"
#include "proto/service_codec.h"
#include "proto/tensor_codec.h"
#include "server/rpc/handlers.h"

namespace tensift::rpc {
namespace {

using proto::Elements;

// More than a reply's stats take, or its entry for one resident tensor, shape or kept value.
constexpr int64_t kEntryBytes = kKiB;

// What to call a program in the log and the metrics: its last computing step, or else its last.
std::string_view MainOperation(const Program& program) {
  for (const Step& step : std::views::reverse(program.steps)) {
    if (Computes(step.operation)) return Name(step.operation);
  }
  return program.steps.empty() ? monitor::Record::kNoSteps : Name(program.steps.back().operation);
}

// What a program does to the tensors and kept values of its namespace, if anything.
std::optional<store::Access> AccessOf(const Program& program) {
  const auto stores = [](const Step& step) {
    return std::holds_alternative<op::Store>(step.operation);
  };
  const auto keeps = [](const Output& output) { return output.keep != Keep::kNever; };
  if (std::ranges::any_of(program.steps, stores) || std::ranges::any_of(program.outputs, keeps)) {
    return store::Access::kWrite;
  }
  if (program.release.empty() && std::ranges::all_of(program.steps, Computes, &Step::operation)) {
    return std::nullopt;
  }
  return store::Access::kRead;
}

class Exchange {
 public:
  Exchange(Call& call, const Backend& backend) : call_(call), backend_(backend) {}

  // Checks the program, waits for its memory, and takes the elements that the request carries.
  Task Admit(const v1::ExecuteRequest& request, Elements elements) {
    absl::StatusOr<Program> program = proto::Decode(request, elements, backend_.limits);
    CO_RETURN_IF_ERROR(program.status());
    call_.record.operation = MainOperation(*program);
    if (const std::optional<store::Access> access = AccessOf(*program)) {
      CO_RETURN_IF_ERROR(call_.Permit(program->name_space, *access));
    }
    store::Ticket seen = 0;
    absl::StatusOr<std::shared_ptr<runtime::Job>> prepared =
        backend_.engine.Prepare(*std::move(program), &seen);
    if (!prepared.ok()) {
      CO_RETURN_IF_ERROR(co_await Durable(backend_.engine.data_dir(), seen));
      co_return prepared.status();
    }
    job_ = *std::move(prepared);
    call_.record.stats.device = job_->device();
    call_.WhenCancelled([weak = std::weak_ptr(job_)] {
      if (const auto job = weak.lock()) job->Cancel();
    });

    // One chunk is copied while another comes.
    const int64_t transit =
        elements == Elements::kInChunks ? 2 * backend_.limits.max_message_bytes : 0;
    CO_RETURN_IF_ERROR(co_await Await<absl::Status>(
        [this, transit](auto then) { job_->Admit(transit, std::move(then)); }));
    for (const auto& [name, input] : job_->program().inputs) {
      CO_RETURN_IF_ERROR(assembler_.Expect(name, request.inputs().at(name), input));
    }
    co_return absl::OkStatus();
  }

  Task AdmitRequest() {
    v1::ExecuteRequest request;
    CO_RETURN_IF_ERROR(co_await call_.ReadRequest(request));
    co_return co_await Admit(request, Elements::kInMessage);
  }

  Task AdmitUpload() {
    v1::ExecuteBidiRequest part;
    CO_RETURN_IF_ERROR(co_await call_.ReadRequest(part));
    if (!part.has_program()) {
      co_return Error(Reason::kInvalidProgram, "the first message must hold the program");
    }
    CO_RETURN_IF_ERROR(co_await Admit(part.program(), Elements::kInChunks));
    part.Clear();
    call_.LeaveIntake();
    co_return co_await TakeChunks();
  }

  // Runs the program once its inputs are whole, and sends the reply.
  Task Answer(bool streamed) {
    call_.LeaveIntake();
    CO_RETURN_IF_ERROR(assembler_.Finish());
    const Encoding encoding = job_->program().encoding;
    const bool one_message = !streamed || encoding == Encoding::kLists;
    // Bytes are sent from the outputs' own buffers, but lists need memory of their own.
    const absl::StatusOr<Buffer> list_room =
        encoding == Encoding::kLists ? job_->ReserveForLists() : Buffer();
    CO_RETURN_IF_ERROR(list_room.status());
    using Outcome = absl::StatusOr<runtime::Response>;
    Outcome response = co_await Await<Outcome>([this, one_message](auto then) {
      job_->Run(std::bind_front(&Exchange::BeforeCommit, this, one_message), std::move(then));
    });
    job_ = nullptr;
    CO_RETURN_IF_ERROR(response.status());
    call_.record.stats = response->reply.stats;
    if (!one_message) co_return co_await Stream(response->reply, response->pinned);

    v1::ExecuteStreamResponse part;
    CO_RETURN_IF_ERROR(proto::Encode(response->reply, encoding, *part.mutable_header()));
    const Call::Message& message =
        streamed ? static_cast<const Call::Message&>(part) : part.header();
    if (encoding == Encoding::kLists) {
      Await<absl::Status> written = call_.Write(message);
      part = {};
      co_return co_await written;
    }
    call_.WriteLast(message);
    co_return absl::OkStatus();
  }

 private:
  // A write must not land if its caller has given up, or if its reply is going to be refused.
  absl::Status BeforeCommit(bool one_message, const TensorMap& outputs) const {
    RETURN_IF_ERROR(call_.StillWanted());
    if (!one_message) return absl::OkStatus();
    const Program& program = job_->program();
    int64_t spare = kEntryBytes * (std::ssize(program.steps) + 2);
    for (const Output& output : program.outputs) {
      if (output.keep != Keep::kNever) spare += kEntryBytes + std::ssize(output.name);
    }
    v1::ExecuteResponse message;
    RETURN_IF_ERROR(proto::Encode(Reply{outputs}, program.encoding, message));
    return proto::CheckReplySize(static_cast<int64_t>(message.ByteSizeLong()) + spare,
                                 program.encoding);
  }

  // A caller sends little until it is asked, so each chunk is copied while the next one comes.
  Task TakeChunks() {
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

  Task Stream(Reply& reply, store::Pinned& pinned) {
    v1::ExecuteStreamResponse part;
    proto::EncodeHeader(reply, *part.mutable_header());
    while (!reply.outputs.empty()) {
      auto output = reply.outputs.extract(reply.outputs.begin());
      const auto pin = pinned.outputs.extract(output.key());
      while (pin && !pin.mapped()->done()) {
        CO_RETURN_IF_ERROR(co_await call_.Write(part));
        part.mutable_chunk()->clear_data();  // Which frees the buffer that the next one takes.
        const absl::StatusOr<Buffer> bytes = pinned.Next(*pin.mapped());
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
    call_.WriteLast(part);
    co_return absl::OkStatus();
  }

  Call& call_;
  const Backend& backend_;
  std::shared_ptr<runtime::Job> job_;
  proto::Assembler assembler_{"input"};
};

}  // namespace

Task Execute(Call& call, const Backend& backend) {
  Exchange exchange(call, backend);
  CO_RETURN_IF_ERROR(co_await exchange.AdmitRequest());
  co_return co_await exchange.Answer(/*streamed=*/false);
}

Task ExecuteStream(Call& call, const Backend& backend) {
  Exchange exchange(call, backend);
  CO_RETURN_IF_ERROR(co_await exchange.AdmitRequest());
  co_return co_await exchange.Answer(/*streamed=*/true);
}

Task ExecuteBidi(Call& call, const Backend& backend) {
  Exchange exchange(call, backend);
  CO_RETURN_IF_ERROR(co_await exchange.AdmitUpload());
  co_return co_await exchange.Answer(/*streamed=*/true);
}

}  // namespace tensift::rpc
