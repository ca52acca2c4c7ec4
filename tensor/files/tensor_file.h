#pragma once

#include <filesystem>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "tensor/files/files.h"
#include "tensor/files/io.h"
#include "tensor/files/npz.h"
#include "tensor/files/safetensors.h"

namespace tensift {

// An open file of any of the three formats. A member that cannot be read does not hinder the
// others. Errors are as in files.h.
class TensorFile {
 public:
  static absl::StatusOr<TensorFile> Open(const std::filesystem::path& path);

  // False for a .npy file, whose one tensor takes the file's stem as name.
  bool is_archive() const { return !std::holds_alternative<InputFile>(format_); }

  // Distinct, and in the file's order.
  const std::vector<std::string>& names() const { return names_; }

  absl::StatusOr<Tensor> Read(size_t index, const ReadOptions& options) const;

 private:
  using Format = std::variant<InputFile, NpzFile, SafetensorsFile>;

  static absl::StatusOr<Format> OpenByContent(const std::filesystem::path& path);

  TensorFile(const std::filesystem::path& path, Format format);

  std::string label_;  // Names the file in messages.
  Format format_;
  std::vector<std::string> names_;
};

// Whether the name ends in .npy, .npz or .safetensors, in either case.
bool HasTensorExtension(const std::filesystem::path& path);

// Refuses an archive in which two members would have one name.
absl::Status CheckDistinct(std::vector<std::string> names);

}  // namespace tensift
