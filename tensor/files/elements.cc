#include "tensor/files/elements.h"

#include <algorithm>
#include <string>

#include "tensor/error.h"
#include "tensor/units.h"

namespace tensift {
namespace {

constexpr int64_t kBoolsPerPiece = 256 * kKiB;

}  // namespace

absl::Status ReadElements(ByteSource read, const Tensor& tensor) {
  if (!tensor.packed) return read(tensor.buffer.data(), tensor.byte_size());
  auto* words = tensor.buffer.data<uint64_t>();
  std::fill_n(words, CeilDiv(tensor.size(), 64), 0);
  std::string piece;
  for (int64_t at = 0; at < tensor.size();) {
    piece.resize(std::min(kBoolsPerPiece, tensor.size() - at));
    RETURN_IF_ERROR(read(piece.data(), std::ssize(piece)));
    for (char byte : piece) {
      words[at >> 6] |= uint64_t{byte != 0} << (at & 63);
      ++at;
    }
  }
  return absl::OkStatus();
}

absl::Status WriteElements(const Tensor& tensor, ByteSink write) {
  if (!tensor.packed) {
    return write({tensor.buffer.data<char>(), static_cast<size_t>(tensor.byte_size())});
  }
  const auto* words = tensor.buffer.data<uint64_t>();
  std::string piece;
  for (int64_t at = 0; at < tensor.size();) {
    piece.resize(std::min(kBoolsPerPiece, tensor.size() - at));
    for (char& byte : piece) {
      byte = static_cast<char>(words[at >> 6] >> (at & 63) & 1);
      ++at;
    }
    RETURN_IF_ERROR(write(piece));
  }
  return absl::OkStatus();
}

}  // namespace tensift
