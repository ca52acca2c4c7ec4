// The safetensors format: a header's length in eight bytes, the header, and the tensors' elements.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/files/elements.h"
#include "core/files/files.h"
#include "core/files/io.h"
#include "core/files/safetensors_header.h"

namespace tensift {

class SafetensorsFile {
 public:
  // Checks that the tensors fill the rest of the file, with no gap or overlap.
  static absl::StatusOr<SafetensorsFile> Open(InputFile file);

  const Metadata& metadata() const { return header_.metadata; }
  std::vector<std::string> names() const;

  // These three are of the member at `index` of names(). The first gives no elements.
  absl::StatusOr<Tensor> Declared(size_t index) const;
  absl::StatusOr<Tensor> Read(size_t index, Allocator& allocator) const;
  absl::Status ReadPart(size_t index, int64_t offset, void* out, int64_t bytes) const;

  // Writes this file with `member` in the place of its namesake, or last. The other members' bytes
  // are copied, whatever their dtype.
  absl::Status WriteWith(const NamedTensor& member, OutputFile& out) const;

 private:
  SafetensorsFile(InputFile file, SafetensorsHeader header, int64_t data_start)
      : file_(std::move(file)), header_(std::move(header)), data_start_(data_start) {}

  InputFile file_;
  SafetensorsHeader header_;
  int64_t data_start_;
};

// All that comes before the elements, in a file of one tensor. That needs no elements here.
absl::StatusOr<std::string> SafetensorsPrefix(const NamedTensor& member, Metadata metadata);

absl::Status WriteSafetensors(absl::Span<const NamedTensor> tensors, Metadata metadata,
                              OutputFile& file);
// The same for tensors that have no elements here. `elements` supplies those, in their order.
// The header lists them as their bytes lie, which is how the reference library writes one.
absl::Status StreamSafetensors(absl::Span<const NamedTensor> headers, Metadata metadata,
                               ByteSource elements, OutputFile& file);

}  // namespace tensift
