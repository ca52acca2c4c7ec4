// NumPy's .npz format: a ZIP archive of .npy files.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/files/elements.h"
#include "core/files/files.h"
#include "core/files/io.h"

struct zip;

namespace tensift {

class NpzFile {
 public:
  static absl::StatusOr<NpzFile> Open(InputFile file);

  // Each without its ".npy", as NumPy lists them.
  const std::vector<std::string>& names() const { return names_; }

  // Whether the member's entry is named as an array's is. A ZIP file may hold anything.
  bool IsArray(size_t index) const;

  // Reads the member at `index` of names(), and checks its CRC.
  absl::StatusOr<Tensor> Read(size_t index, const ReadOptions& options) const;

  // Writes this archive with `member` in the place of its namesake, and compressed if that was. A
  // new name goes last, and is compressed if any other is.
  absl::Status WriteWith(const NamedTensor& member, OutputFile& out) const;

 private:
  NpzFile(zip* archive, InputFile file);

  std::unique_ptr<zip, void (*)(zip*)> archive_;
  InputFile file_;
  std::vector<std::string> names_;
  std::vector<int64_t> entries_;  // Where each of names_ is among the archive's entries.
};

// Stores the members uncompressed, as np.savez does.
absl::Status WriteNpz(absl::Span<const NamedTensor> tensors, OutputFile& file);
// The same for tensors that have no elements here. `elements` supplies those, in their order. A
// member that NumPy takes for raw bytes has its dtype in a comment, which NpzFile heeds.
absl::Status StreamNpz(absl::Span<const NamedTensor> headers, ByteSource elements,
                       OutputFile& file);

}  // namespace tensift
