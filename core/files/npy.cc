#include "core/files/npy.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "core/base/units.h"
#include "core/files/io.h"
#include "core/files/npy_header.h"
#include "core/tensor/layout.h"

namespace tensift {
namespace {

constexpr int64_t kMaxHeaderBytes = 16 * kMiB;

// Reads up to the elements, and takes what it read from `left`.
absl::StatusOr<std::string> ReadHeaderText(ByteSource read, int64_t& left) {
  const auto take = [&](void* out, int64_t bytes) -> absl::Status {
    RETURN_IF_ERROR(CheckRoom("the next part of its header", bytes, left));
    left -= bytes;
    return read(out, bytes);
  };
  std::string magic(kNpyMagic.size(), '\0');
  RETURN_IF_ERROR(take(magic.data(), std::ssize(magic)));
  if (magic != kNpyMagic) return BadFile("it is not in the .npy format");

  std::array<uint8_t, 2> version{};
  RETURN_IF_ERROR(take(version.data(), version.size()));
  if (version[0] < 1 || version[0] > 3 || version[1] != 0) {
    return BadFile("its .npy version is ", version[0], ".", version[1], ", not 1.0, 2.0 or 3.0");
  }
  uint32_t length = 0;
  RETURN_IF_ERROR(take(&length, version[0] == 1 ? 2 : 4));
  RETURN_IF_ERROR(CheckRoom("its header", length, left));
  if (length > kMaxHeaderBytes) {
    return BadFile("its header takes ", length, " bytes; the most is ", kMaxHeaderBytes);
  }
  std::string text(length, '\0');
  RETURN_IF_ERROR(take(text.data(), length));
  return text;
}

// Puts column-major elements in their places piece by piece, which needs no second tensor.
absl::Status ReadColumnMajor(ByteSource read, const Tensor& tensor) {
  Layout places = Layout::Broadcast(tensor.shape, tensor.shape);
  std::ranges::reverse(places.axes);
  places = places.Merged();
  const Axis column = places.axes.back();
  const int64_t size = tensor.size();
  const int64_t width = Width(tensor.dtype);
  std::vector<std::byte> piece(std::min(256 * kKiB, tensor.byte_size()));
  for (int64_t at = 0; at < size;) {
    const int64_t end = std::min(size, at + std::ssize(piece) / width);
    RETURN_IF_ERROR(read(piece.data(), (end - at) * width));
    for (const std::byte* in = piece.data(); at < end;) {
      const int64_t run_end = std::min(end, at - at % column.size + column.size);
      for (int64_t to = places.OffsetOf(at); at < run_end; ++at, in += width, to += column.stride) {
        std::memcpy(tensor.buffer.data(to * width), in, width);
      }
    }
  }
  return absl::OkStatus();
}

// The two halves of a complex number keep their places.
void SwapBytes(const Tensor& tensor) {
  const int part = Width(tensor.dtype) / (KindOf(tensor.dtype) == Kind::kComplex ? 2 : 1);
  std::byte* const end = tensor.buffer.data(tensor.byte_size());
  for (std::byte* at = tensor.buffer.data(); at != end; at += part) std::reverse(at, at + part);
}

}  // namespace

absl::StatusOr<Tensor> ReadNpy(ByteSource read, int64_t size, const ReadOptions& options) {
  ASSIGN_OR_RETURN(const std::string text, ReadHeaderText(read, size));
  ASSIGN_OR_RETURN(const NpyHeader header, ParseNpyHeader(text, options.raw_dtype));
  Tensor tensor{header.dtype, header.shape};
  RETURN_IF_ERROR(CheckRoom(Describe(tensor), tensor.byte_size(), size));
  ASSIGN_OR_RETURN(tensor.buffer, options.allocator->Allocate(tensor.buffer_size()));
  RETURN_IF_ERROR(header.fortran_order ? ReadColumnMajor(read, tensor)
                                       : read(tensor.buffer.data(), tensor.byte_size()));
  if (header.big_endian) SwapBytes(tensor);
  return tensor;
}

std::string NpyPreamble(const Tensor& tensor) {
  // Version 1.0, whose 16-bit length is ample for 64 axes. Padding aligns the elements.
  constexpr int64_t kAlignment = 64;
  constexpr int64_t kFixedBytes = kNpyMagic.size() + 4;
  std::string text = FormatNpyHeader(tensor.dtype, tensor.shape);
  const int64_t length =
      CeilDiv(kFixedBytes + std::ssize(text) + 1, kAlignment) * kAlignment - kFixedBytes;
  text.resize(length - 1, ' ');
  const std::string version_and_length = {1, 0, static_cast<char>(length),
                                          static_cast<char>(length >> 8)};
  return absl::StrCat(kNpyMagic, version_and_length, text, "\n");
}

}  // namespace tensift
