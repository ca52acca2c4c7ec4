// Programs, replies and server info to and from their messages. Decoding yields tensors with no
// buffers, so that the receiver can reserve memory first; an Assembler then fills them.
#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "core/program/program.h"
#include "core/program/server_info.h"
#include "core/program/sharing.h"
#include "tensift/v1/service.pb.h"

namespace tensift::proto {

// The trailer that holds a refusal's Reason.
inline constexpr char kReasonTrailer[] = "tensift-reason";
// The header that ties UploadPart calls to their upload.
inline constexpr char kUploadHeader[] = "tensift-upload";

// Where tensors' elements travel.
enum class Elements { kInMessage, kInChunks };

void Encode(const Program& program, Elements elements, v1::ExecuteRequest& message);
// A text becomes steps. Its lists become further inputs, which alone have their elements.
absl::StatusOr<Program> Decode(const v1::ExecuteRequest& message, Elements elements,
                               const Limits& limits);

// Adds to a program that was encoded without its elements.
void Encode(const Sharing& sharing, v1::ExecuteRequest& message);
std::optional<Sharing> DecodeSharing(const v1::ExecuteRequest& message);
// Those of the tensors that have one.
OffsetMap SharedOffsets(const google::protobuf::Map<std::string, v1::Tensor>& tensors);

// Leaves the outputs' elements to chunks.
void EncodeHeader(const Reply& reply, v1::ExecuteResponse& message);
// Refuses a reply that would pass kMaxMessageBytes.
absl::Status CheckReplySize(int64_t bytes, Encoding encoding);
// The whole reply, unless it would pass kMaxMessageBytes.
absl::Status Encode(const Reply& reply, Encoding encoding, v1::ExecuteResponse& message);
absl::StatusOr<Reply> Decode(const v1::ExecuteResponse& message);

void Encode(const ServerInfo& info, v1::GetServerInfoResponse& message);
ServerInfo Decode(const v1::GetServerInfoResponse& message);

}  // namespace tensift::proto
