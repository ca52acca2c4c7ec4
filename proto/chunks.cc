#include "proto/chunks.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "core/base/error.h"
#include "core/program/server_info.h"
#include "proto/tensor_codec.h"

namespace tensift::proto {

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
  if (message.has_shared_offset()) return absl::OkStatus();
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

int64_t Assembler::expected_bytes() const {
  int64_t bytes = 0;
  for (const auto& [name, target] : targets_) {
    if (target.tensor.has_elements()) bytes += target.tensor.byte_size();
  }
  return bytes;
}

absl::Status Assembler::Add(const v1::Chunk& chunk) {
  ASSIGN_OR_RETURN(const Piece piece, Accept(chunk));
  piece.Copy();
  return absl::OkStatus();
}

absl::StatusOr<Assembler::Piece> Assembler::Accept(const v1::Chunk& chunk) {
  RETURN_IF_ERROR(CheckName(chunk.name()));
  return Locate(chunk.name(), chunk.data());
}

absl::Status Assembler::Place(const v1::Chunk& part, int64_t offset) {
  RETURN_IF_ERROR(CheckName(part.name()));
  Target& target = targets_.at(part.name());
  const int64_t total = target.tensor.byte_size();
  const int64_t size = std::ssize(part.data());
  if (offset < 0 || offset > total - size || offset % kChunkBytes != 0 ||
      (size % kChunkBytes != 0 && offset + size != total)) {
    return Blame(part.name(),
                 Error(Reason::kInvalidTensor, "a part of ", size, " bytes at ", offset,
                       " does not cover whole MiB of ", Describe(target.tensor)));
  }
  if (!target.tensor.has_elements()) {
    return Blame(part.name(), Error(Reason::kInvalidTensor, "nothing reads its elements"));
  }
  Piece{part.data(), target.tensor, offset}.Copy();
  target.placed.resize(CeilDiv(total, kChunkBytes));
  std::fill_n(target.placed.begin() + offset / kChunkBytes, CeilDiv(size, kChunkBytes), true);
  return absl::OkStatus();
}

absl::Status Assembler::Finish() {
  for (const auto& [name, target] : std::exchange(targets_, {})) {
    if (target.IsComplete()) continue;
    return Blame(name, Error(Reason::kInvalidTensor, Describe(target.tensor), " takes ",
                             target.tensor.byte_size(), " bytes, but the stream ended after ",
                             target.received));
  }
  return absl::OkStatus();
}

bool Assembler::Target::IsComplete() const {
  if (received == tensor.byte_size()) return true;
  if (!tensor.has_elements() && received == 0) return true;
  return !placed.empty() &&
         std::all_of(placed.begin() + received / kChunkBytes, placed.end(), std::identity());
}

absl::Status Assembler::CheckName(const std::string& name) const {
  if (targets_.contains(name)) return absl::OkStatus();
  return Error(Reason::kInvalidTensor, "a chunk names ", Quoted(name), ", which is no ", role_);
}

absl::StatusOr<Assembler::Piece> Assembler::Locate(const std::string& name,
                                                   const absl::Cord& bytes) {
  auto& [tensor, received, placed] = targets_.at(name);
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
