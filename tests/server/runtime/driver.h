// Takes requests through an engine as the RPC layer does, but blocking.
#pragma once

#include <algorithm>
#include <cstring>
#include <future>
#include <memory>
#include <utility>

#include "core/program/program_builder.h"
#include "server/runtime/engine.h"

namespace tensift::runtime {

// Calls `start` with a callback, and returns the future of what that is called with.
template <class T>
std::future<T> Eventually(auto start) {
  std::promise<T> promise;
  std::future<T> future = promise.get_future();
  start([promise = std::move(promise)](T result) mutable { promise.set_value(std::move(result)); });
  return future;
}

inline absl::StatusOr<std::shared_ptr<Job>> PlanJob(Engine& engine, Program program,
                                                    Sender sender = {}) {
  for (auto& [name, input] : program.inputs) input.buffer = {};
  return engine.Prepare(std::move(program), std::move(sender));
}

inline std::future<absl::Status> AdmitJob(Job& job) {
  return Eventually<absl::Status>(
      [&](auto then) { job.Admit(0, /*is_in_the_way=*/false, std::move(then)); });
}

// Fills an admitted job's inputs from the program's, and runs it.
inline std::future<absl::StatusOr<Response>> RunJob(Job& job, const Program& program,
                                                    Job::BeforeCommit check = nullptr) {
  for (const auto& [name, input] : job.program().inputs) {
    if (input.buffer.size() == 0 || job.plan().loan().inputs.contains(name)) continue;
    std::memcpy(input.buffer.data(), program.inputs.at(name).buffer.data(), input.buffer.size());
  }
  return Eventually<absl::StatusOr<Response>>(
      [&](auto then) { job.Run(std::move(check), std::move(then)); });
}

// Leaves the pinned outputs unread.
inline absl::StatusOr<Response> Respond(Engine& engine, const Program& program,
                                        Job::BeforeCommit check = nullptr, ops::Loan loan = {}) {
  ASSIGN_OR_RETURN(const std::shared_ptr<Job> job,
                   PlanJob(engine, program, {.loan = std::move(loan)}));
  RETURN_IF_ERROR(AdmitJob(*job).get());
  return RunJob(*job, program, std::move(check)).get();
}

// Reads the pinned outputs to their ends.
inline Reply Download(Response response) {
  for (const auto& [name, pin] : response.pinned.outputs) {
    Tensor& output = response.reply.outputs.at(name);
    output.buffer = Heap().Allocate(output.buffer_size()).value();
    for (std::byte* to = output.buffer.data(); !pin->done();) {
      const Buffer bytes = response.pinned.Next(*pin).value();
      to = std::copy_n(bytes.data(), bytes.size(), to);
    }
  }
  return std::move(response.reply);
}

inline absl::StatusOr<Reply> Submit(Engine& engine, const Program& program,
                                    Job::BeforeCommit check = nullptr) {
  ASSIGN_OR_RETURN(Response response, Respond(engine, program, std::move(check)));
  return Download(std::move(response));
}

// The outputs in the loan's room get their places there as buffers.
inline absl::StatusOr<Reply> SubmitLent(Engine& engine, const Program& program,
                                        const ops::Loan& loan) {
  ASSIGN_OR_RETURN(Response response, Respond(engine, program, nullptr, loan));
  for (const auto& [name, offset] : response.in_room) {
    Tensor& output = response.reply.outputs.at(name);
    output.buffer = loan.room.Part(offset - loan.room_offset, output.byte_size());
  }
  return Download(std::move(response));
}

inline std::future<absl::StatusOr<store::Store::Held>> Delete(
    Engine& engine, store::Key key, store::StillWanted still_wanted = absl::OkStatus) {
  return Eventually<absl::StatusOr<store::Store::Held>>([&](auto then) {
    BeginDelete(engine.keeper().OrderFor({}, std::move(key), std::move(still_wanted)), std::nullopt,
                std::move(then));
  });
}

inline Program Appending(const std::map<std::string, Expr>& appends) {
  ProgramBuilder builder;
  for (const auto& [name, rows] : appends) builder.Append(name, rows);
  return builder.Build().value();
}

inline Program Put(op::Store store, Tensor tensor) {
  store.value = {"x"};
  return {{{"x", std::move(tensor)}}, {{store}}};
}

inline constexpr int64_t kPerMiB = kMiB / sizeof(int64_t);

// An int64 tensor with one value throughout.
inline Tensor Filled(const Shape& shape, int64_t value) {
  const Tensor tensor = Tensor::Allocate(DType::kInt64, shape).value();
  std::ranges::fill(tensor.elements<int64_t>(), value);
  return tensor;
}

inline int64_t HostBytesUsed(const Engine& engine) {
  return engine.Info().devices[0].memory_used_bytes;
}

}  // namespace tensift::runtime
