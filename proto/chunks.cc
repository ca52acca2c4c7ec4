#include "proto/chunks.h"

#include <algorithm>
#include <cstring>
#include <iterator>
#include <utility>

#include "core/base/error.h"
#include "core/program/server_info.h"
#include "proto/tensor_codec.h"

namespace tensift::proto {
namespace {

// The wire may set the spare bits of a packed tensor's last byte, and stops short of a whole word.
void ClearSpareBits(const Tensor& tensor) {
  const int64_t end = tensor.byte_size();
  std::memset(tensor.buffer.data(end), 0, tensor.buffer_size() - end);
  if (const int64_t used = tensor.size() % 8; used != 0) {
    *tensor.buffer.data<uint8_t>(end - 1) &= (1 << used) - 1;
  }
}

}  // namespace

Splitter::Splitter(TensorMap tensors) : pending_(std::move(tensors)) {
  std::erase_if(pending_, [](const auto& entry) {
    return entry.second.size() == 0 || !entry.second.has_elements();
  });
}

void Splitter::Next(v1::Chunk& chunk) {
  const auto& [name, tensor] = *pending_.begin();
  const int64_t size = std::min(kChunkBytes, tensor.byte_size() - sent_);
  chunk.set_name(name);
  chunk.set_data(ShareBytes(tensor.buffer.Part(sent_, size)));
  sent_ += size;
  if (sent_ == tensor.byte_size()) {
    pending_.erase(pending_.begin());
    sent_ = 0;
  }
}

void Assembler::Piece::Copy() const {
  if (bytes.empty() || !tensor.has_elements()) return;
  char* to = tensor.buffer.data<char>(offset);
  for (std::string_view run : bytes.Chunks()) to = std::ranges::copy(run, to).out;
  if (tensor.bit_packed && offset + std::ssize(bytes) == tensor.byte_size()) ClearSpareBits(tensor);
}

absl::Status Assembler::Expect(const std::string& name, const v1::Tensor& message,
                               const Tensor& tensor) {
  Target& target = targets_[name] = {tensor};
  if (!CarriesElements(message)) return absl::OkStatus();
  if (!message.data().empty()) {
    ASSIGN_OR_RETURN(const Piece piece, Locate(name, message.data()));
    piece.Copy();
    return absl::OkStatus();
  }
  target.received = tensor.byte_size();
  return tensor.has_elements() ? Blame(name, DecodeList(message, tensor)) : absl::OkStatus();
}

absl::Status Assembler::Add(const v1::Chunk& chunk) {
  ASSIGN_OR_RETURN(const Piece piece, Accept(chunk));
  piece.Copy();
  return absl::OkStatus();
}

absl::StatusOr<Assembler::Piece> Assembler::Accept(const v1::Chunk& chunk) {
  if (targets_.contains(chunk.name())) return Locate(chunk.name(), chunk.data());
  return Error(Reason::kInvalidTensor, "a chunk names ", Quoted(chunk.name()), ", which is no ",
               role_);
}

absl::Status Assembler::Finish() {
  for (const auto& [name, target] : std::exchange(targets_, {})) {
    const bool left_out = target.received == 0 && !target.tensor.has_elements();
    if (target.received == target.tensor.byte_size() || left_out) continue;
    return Blame(name, Error(Reason::kInvalidTensor, Describe(target.tensor), " takes ",
                             target.tensor.byte_size(), " bytes, but the stream ended after ",
                             target.received));
  }
  return absl::OkStatus();
}

absl::StatusOr<Assembler::Piece> Assembler::Locate(const std::string& name,
                                                   const absl::Cord& bytes) {
  auto& [tensor, received] = targets_.at(name);
  const int64_t end = received + std::ssize(bytes);
  if (end > tensor.byte_size()) {
    return Blame(name, Error(Reason::kInvalidTensor, Describe(tensor), " takes ",
                             tensor.byte_size(), " bytes, but a chunk brings the total to ", end));
  }
  if (bytes.size() % Width(tensor.dtype) != 0) {
    return Blame(name, Error(Reason::kInvalidTensor, "a chunk of ", bytes.size(),
                             " bytes does not hold whole ", tensor.dtype, " elements"));
  }
  return Piece{bytes, tensor, std::exchange(received, end)};
}

absl::Status Assembler::Blame(std::string_view name, const absl::Status& status) const {
  return status.ok() ? status : Within(absl::StrCat(role_, " ", Quoted(name)), status);
}

}  // namespace tensift::proto
