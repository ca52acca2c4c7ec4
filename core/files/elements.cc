#include "core/files/elements.h"

#include <algorithm>
#include <string>

#include "core/base/error.h"
#include "core/base/units.h"

namespace tensift {
namespace {

constexpr int64_t kBoolsPerPiece = 256 * kKiB;

}  // namespace

absl::Status WriteElements(const Tensor& tensor, ByteSink write) {
  if (!tensor.bit_packed) {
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
