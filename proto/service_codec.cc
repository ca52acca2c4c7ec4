#include "proto/service_codec.h"

#include <algorithm>
#include <iterator>
#include <string_view>
#include <utility>

#include "core/base/error.h"
#include "core/language/compile.h"
#include "core/program/uses.h"
#include "proto/resident_codec.h"
#include "proto/step_codec.h"
#include "proto/tensor_codec.h"

namespace tensift::proto {
namespace {

absl::Status CheckLimit(int64_t count, std::string_view things, int64_t limit,
                        std::string_view flag) {
  if (count <= limit) return absl::OkStatus();
  return Error(Reason::kLimitExceeded, "the request has ", count, " ", things, "; the limit is ",
               limit, ", by ", flag);
}

absl::Status CheckName(std::string_view name, const Limits& limits) {
  if (std::ssize(name) <= limits.max_name_bytes) return absl::OkStatus();
  return Error(Reason::kLimitExceeded, "the name ", Quoted(name), " has ", name.size(),
               " bytes; the limit is ", limits.max_name_bytes, ", by --max-name-bytes");
}

absl::Status CheckLimits(const v1::ExecuteRequest& message, const Limits& limits) {
  RETURN_IF_ERROR(CheckLimit(message.steps_size(), "steps", limits.max_steps, "--max-steps"));
  RETURN_IF_ERROR(
      CheckLimit(message.inputs_size(), "inputs", limits.max_operands, "--max-operands"));
  RETURN_IF_ERROR(
      CheckLimit(message.outputs_size(), "outputs", limits.max_operands, "--max-operands"));
  RETURN_IF_ERROR(
      CheckLimit(message.parameters_size(), "parameters", limits.max_operands, "--max-operands"));
  for (const auto& [name, input] : message.inputs()) RETURN_IF_ERROR(CheckName(name, limits));
  for (const v1::Step& step : message.steps()) RETURN_IF_ERROR(CheckName(step.name(), limits));
  // Without a text, each output has one of those names.
  if (message.text().empty()) return absl::OkStatus();
  for (const v1::Output& output : message.outputs()) {
    RETURN_IF_ERROR(CheckName(output.name(), limits));
  }
  return absl::OkStatus();
}

absl::StatusOr<Encoding> DecodeEncoding(int encoding) {
  if (!v1::Encoding_IsValid(encoding)) {
    return Error(Reason::kInvalidProgram, "there is no encoding ", encoding);
  }
  return encoding == v1::ENCODING_UNSPECIFIED ? Encoding::kBytes : static_cast<Encoding>(encoding);
}

// An input that is read, or sent back, needs more than a shape.
absl::Status CheckInput(const v1::Tensor& message, const Tensor& tensor, bool needs_dtype,
                        bool needs_elements) {
  if (needs_dtype) RETURN_IF_ERROR(DecodeDType(message.dtype()).status());
  if (needs_elements && tensor.size() > 0 && !CarriesElements(message)) {
    return Error(Reason::kInvalidTensor, Describe(tensor), " takes ", tensor.byte_size(),
                 " bytes, but it has no elements; only ExecuteBidi takes them in chunks");
  }
  return absl::OkStatus();
}

absl::Status BlameInput(std::string_view name, const absl::Status& status) {
  return status.ok() ? status : Within(absl::StrCat("input ", Quoted(name)), status);
}

void EncodeText(const ProgramText& text, v1::ExecuteRequest& message) {
  message.set_text(text.source);
  message.set_writes(text.writes);
  message.mutable_if_versions()->insert(text.if_versions.begin(), text.if_versions.end());
  for (const auto& [name, value] : text.parameters) {
    v1::Parameter& parameter = (*message.mutable_parameters())[name];
    if (const auto* number = std::get_if<Scalar>(&value)) {
      Encode(*number, *parameter.mutable_scalar());
    } else {
      parameter.set_resident(std::get<std::string>(value));
    }
  }
}

absl::StatusOr<std::optional<ProgramText>> DecodeText(const v1::ExecuteRequest& message) {
  if (message.text().empty()) {
    if (message.parameters().empty() && message.if_versions().empty()) return std::nullopt;
    return Error(Reason::kInvalidProgram, "parameters and if_versions need a text");
  }
  ProgramText text{.source = message.text(),
                   .writes = message.writes(),
                   .if_versions = {message.if_versions().begin(), message.if_versions().end()}};
  for (const auto& [name, parameter] : message.parameters()) {
    if (parameter.has_resident()) {
      text.parameters.emplace(name, parameter.resident());
      continue;
    }
    const absl::StatusOr<Scalar> number = Decode(parameter.scalar());
    if (!number.ok()) return Within(absl::StrCat("parameter ", Quoted(name)), number.status());
    text.parameters.emplace(name, *number);
  }
  return text;
}

}  // namespace

void Encode(const Program& program, Elements elements, v1::ExecuteRequest& message) {
  for (const auto& [name, tensor] : program.inputs) {
    v1::Tensor& input = (*message.mutable_inputs())[name];
    EncodeHeader(tensor, input);
    if (elements == Elements::kInMessage && tensor.has_elements()) {
      input.set_data(ShareBytes(tensor.buffer.Part(0, tensor.byte_size())));
    }
  }
  for (const Step& step : program.steps) Encode(step, *message.add_steps());
  for (const Output& output : program.outputs) {
    v1::Output& encoded = *message.add_outputs();
    encoded.set_name(output.name);
    encoded.set_shape_only(output.shape_only);
    encoded.set_unchecked(output.unchecked);
    encoded.set_dtype_only(output.dtype_only);
    encoded.set_keep(static_cast<v1::Keep>(output.keep));
  }
  message.mutable_release()->Assign(program.release.begin(), program.release.end());
  if (program.text) EncodeText(*program.text, message);
  message.set_device(program.device);
  message.set_encoding(static_cast<v1::Encoding>(program.encoding));
  if (program.name_space != kDefaultNamespace) message.set_namespace_(program.name_space);
}

absl::StatusOr<Program> Decode(const v1::ExecuteRequest& message, Elements elements,
                               const Limits& limits) {
  RETURN_IF_ERROR(CheckLimits(message, limits));
  Program program{.device = message.device()};
  if (!message.namespace_().empty()) program.name_space = message.namespace_();
  ASSIGN_OR_RETURN(program.encoding, DecodeEncoding(message.encoding()));
  for (const v1::Step& encoded : message.steps()) {
    absl::StatusOr<Step> step = Decode(encoded);
    if (!step.ok()) return Within(absl::StrCat("step ", program.steps.size()), step.status());
    program.steps.push_back(*std::move(step));
  }
  for (const v1::Output& output : message.outputs()) {
    if (!v1::Keep_IsValid(output.keep())) {
      return Error(Reason::kInvalidProgram, "output ", Quoted(output.name()), ": there is no keep ",
                   static_cast<int>(output.keep()));
    }
    program.outputs.push_back({output.name(), output.shape_only(), static_cast<Keep>(output.keep()),
                               output.unchecked(), output.dtype_only()});
  }
  program.release.assign(message.release().begin(), message.release().end());
  for (const auto& [name, encoded] : message.inputs()) {
    absl::StatusOr<Tensor> input = DecodeHeader(encoded);
    if (encoded.has_shared_offset() && !message.has_shared_memory()) {
      input =
          Error(Reason::kInvalidTensor, "it has a shared_offset, and the request no shared_memory");
    }
    RETURN_IF_ERROR(BlameInput(name, input.status()));
    program.inputs.emplace(name, *std::move(input));
  }
  ASSIGN_OR_RETURN(program.text, DecodeText(message));
  if (program.text) {
    ASSIGN_OR_RETURN(program, Compile(std::move(program), limits));
  }

  const auto reads = CountReads(program);
  for (const auto& [name, encoded] : message.inputs()) {
    const bool read = reads.contains(name);
    const bool sent_back = std::ranges::count(program.outputs, name, &Output::name) > 0;
    RETURN_IF_ERROR(BlameInput(name, CheckInput(encoded, program.inputs.at(name), read || sent_back,
                                                read && elements == Elements::kInMessage)));
  }
  return program;
}

void Encode(const Sharing& sharing, v1::ExecuteRequest& message) {
  v1::SharedMemory& memory = *message.mutable_shared_memory();
  memory.set_id(sharing.id);
  memory.set_room_offset(sharing.room_offset);
  memory.set_room_bytes(sharing.room_bytes);
  for (const auto& [name, offset] : sharing.inputs) {
    message.mutable_inputs()->at(name).set_shared_offset(offset);
  }
}

std::optional<Sharing> DecodeSharing(const v1::ExecuteRequest& message) {
  if (!message.has_shared_memory()) return std::nullopt;
  const v1::SharedMemory& memory = message.shared_memory();
  return Sharing{memory.id(), SharedOffsets(message.inputs()), memory.room_offset(),
                 memory.room_bytes()};
}

OffsetMap SharedOffsets(const google::protobuf::Map<std::string, v1::Tensor>& tensors) {
  OffsetMap offsets;
  for (const auto& [name, tensor] : tensors) {
    if (tensor.has_shared_offset()) offsets[name] = tensor.shared_offset();
  }
  return offsets;
}

void EncodeHeader(const Reply& reply, v1::ExecuteResponse& message) {
  for (const auto& [name, tensor] : reply.outputs) {
    EncodeHeader(tensor, (*message.mutable_outputs())[name]);
  }
  v1::Stats& stats = *message.mutable_stats();
  stats.set_device(reply.stats.device);
  stats.set_queue_nanos(reply.stats.queue_time.count());
  stats.set_compute_nanos(reply.stats.compute_time.count());
  stats.set_peak_bytes(reply.stats.peak_bytes);
  stats.set_from_shapes(reply.stats.from_shapes);
  for (const Resident& resident : reply.residents) Encode(resident, *message.add_residents());
  for (const auto& [name, kept] : reply.kept) Encode(kept, (*message.mutable_kept())[name]);
  for (const auto& [name, rows] : reply.appended) {
    v1::RowRange& encoded = (*message.mutable_appended())[name];
    encoded.set_start(rows.start);
    encoded.set_stop(rows.stop);
  }
}

absl::Status CheckReplySize(int64_t bytes, Encoding encoding) {
  if (bytes <= kMaxMessageBytes) return absl::OkStatus();
  return Error(Reason::kReplyTooLarge, "the reply needs at least ", bytes,
               " bytes, and one message holds ", kMaxMessageBytes, "; call ExecuteStream",
               encoding == Encoding::kLists ? " without ENCODING_LISTS" : "");
}

absl::Status Encode(const Reply& reply, Encoding encoding, v1::ExecuteResponse& message) {
  // Refuse on a lower bound first: building lists takes time and memory.
  const bool lists = encoding == Encoding::kLists;
  int64_t least_bytes = 0;
  for (const auto& [name, tensor] : reply.outputs) {
    if (!tensor.has_elements()) continue;
    const int entry_bytes = KindOf(tensor.dtype) >= Kind::kFloat ? sizeof(double) : 1;
    least_bytes += lists ? tensor.size() * entry_bytes : tensor.byte_size();
  }
  RETURN_IF_ERROR(CheckReplySize(least_bytes, encoding));

  EncodeHeader(reply, message);
  for (const auto& [name, tensor] : reply.outputs) {
    if (!tensor.has_elements()) continue;
    v1::Tensor& output = message.mutable_outputs()->at(name);
    if (lists) {
      EncodeList(tensor, output);
    } else {
      output.set_data(ShareBytes(tensor.buffer.Part(0, tensor.byte_size())));
    }
  }
  // A streamed reply wraps this message in a tag and a length.
  constexpr int64_t kWrapperBytes = 8;
  return CheckReplySize(static_cast<int64_t>(message.ByteSizeLong()) + kWrapperBytes, encoding);
}

absl::StatusOr<Reply> Decode(const v1::ExecuteResponse& message) {
  const v1::Stats& stats = message.stats();
  Reply reply{.stats = {stats.device(), std::chrono::nanoseconds(stats.queue_nanos()),
                        std::chrono::nanoseconds(stats.compute_nanos()), stats.peak_bytes(),
                        stats.from_shapes()}};
  for (const auto& [name, output] : message.outputs()) {
    ASSIGN_OR_RETURN(reply.outputs[name], DecodeHeader(output));
  }
  for (const v1::Resident& resident : message.residents()) {
    ASSIGN_OR_RETURN(reply.residents.emplace_back(), Decode(resident));
  }
  for (const auto& [name, kept] : message.kept()) reply.kept[name] = Decode(kept);
  for (const auto& [name, rows] : message.appended()) {
    reply.appended[name] = {rows.start(), rows.stop()};
  }
  return reply;
}

void Encode(const ServerInfo& info, v1::GetServerInfoResponse& message) {
  message.set_version(info.version);
  message.set_simd_target(info.simd_target);
  message.set_data_dir(info.data_dir);
  message.set_data_dir_fault(info.data_dir_fault);
  message.set_damaged_tensors(info.damaged_tensors);
  message.set_namespace_limit_bytes(info.namespace_limit_bytes);
  message.set_max_compute_millis(info.max_compute_time.count());
  for (const DeviceInfo& device : info.devices) {
    v1::Device& encoded = *message.add_devices();
    encoded.set_name(device.name);
    encoded.set_description(device.description);
    encoded.set_workers(device.workers);
    encoded.set_memory_limit_bytes(device.memory_limit_bytes);
    encoded.set_memory_used_bytes(device.memory_used_bytes);
    encoded.set_store_limit_bytes(device.store_limit_bytes);
    encoded.set_store_used_bytes(device.store_used_bytes);
    encoded.set_fault(device.fault);
  }
  v1::Limits& limits = *message.mutable_limits();
  limits.set_max_message_bytes(info.limits.max_message_bytes);
  limits.set_max_steps(info.limits.max_steps);
  limits.set_max_operands(info.limits.max_operands);
  limits.set_max_name_bytes(info.limits.max_name_bytes);
  limits.set_max_list_elements(info.limits.max_list_elements);
}

ServerInfo Decode(const v1::GetServerInfoResponse& message) {
  ServerInfo info{.version = message.version(),
                  .simd_target = message.simd_target(),
                  .data_dir = message.data_dir(),
                  .data_dir_fault = message.data_dir_fault(),
                  .damaged_tensors = message.damaged_tensors(),
                  .namespace_limit_bytes = message.namespace_limit_bytes(),
                  .max_compute_time = std::chrono::milliseconds(message.max_compute_millis())};
  for (const v1::Device& device : message.devices()) {
    info.devices.push_back({device.name(), device.description(), device.workers(),
                            device.memory_limit_bytes(), device.memory_used_bytes(),
                            device.store_limit_bytes(), device.store_used_bytes(), device.fault()});
  }
  const v1::Limits& limits = message.limits();
  info.limits = {limits.max_message_bytes(), limits.max_steps(), limits.max_operands(),
                 limits.max_name_bytes(), limits.max_list_elements()};
  return info;
}

}  // namespace tensift::proto
