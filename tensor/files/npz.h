// NumPy's .npz format: a ZIP archive of .npy files.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "tensor/files/files.h"
#include "tensor/files/io.h"

struct zip;

namespace tensift {

class NpzFile {
 public:
  static absl::StatusOr<NpzFile> Open(const InputFile& file);

  // Each without its ".npy", as NumPy lists them.
  const std::vector<std::string>& names() const { return names_; }

  // Reads the member at `index` of names(), and checks its CRC.
  absl::StatusOr<Tensor> Read(size_t index, const ReadOptions& options) const;

 private:
  NpzFile(zip* archive, int64_t file_size);

  std::unique_ptr<zip, void (*)(zip*)> archive_;
  int64_t file_size_;
  std::vector<std::string> names_;
  std::vector<int64_t> entries_;  // Where each of names_ is among the archive's entries.
};

// Stores the members uncompressed, as np.savez does.
absl::Status WriteNpz(absl::Span<const NamedTensor> tensors, OutputFile& file);

}  // namespace tensift
