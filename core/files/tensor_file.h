#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "core/files/files.h"
#include "core/files/io.h"
#include "core/files/npz.h"
#include "core/files/safetensors.h"

namespace tensift {

// An open file of any of the three formats. A member that cannot be read does not hinder the
// others. Errors are as in files.h.
class TensorFile {
 public:
  static absl::StatusOr<TensorFile> Open(const std::filesystem::path& path);

  // False for a .npy file, whose one tensor takes the file's stem as name.
  bool is_archive() const { return !std::holds_alternative<InputFile>(format_); }

  // That of the format, whatever the file is called.
  std::string_view extension() const;

  // Distinct, and in the file's order.
  const std::vector<std::string>& names() const { return names_; }

  // False for a member of a ZIP file that is some other kind of file.
  bool IsTensor(size_t index) const;

  absl::StatusOr<Tensor> Read(size_t index, const ReadOptions& options) const;

  // Its dtype and shape. Refuses what Read would, for which it may have to read the member.
  absl::StatusOr<Tensor> Check(size_t index, const ReadOptions& options) const;

  // The index of the member that a person means by `name`, which may end in ".npy" as it does in an
  // archiver's listing.
  std::optional<size_t> Find(std::string_view name) const;

  // Writes this archive with `member` added, or in the place of its namesake. Errors give the cause
  // alone.
  absl::Status WriteWith(const NamedTensor& member, OutputFile& out) const;

 private:
  using Format = std::variant<InputFile, NpzFile, SafetensorsFile>;

  static absl::StatusOr<Format> OpenByContent(const std::filesystem::path& path);

  TensorFile(const std::filesystem::path& path, Format format);

  absl::StatusOr<Tensor> Blame(size_t index, absl::StatusOr<Tensor> tensor) const;

  std::string label_;  // Names the file in messages.
  Format format_;
  std::vector<std::string> names_;
};

// Whether the name ends in .npy, .npz or .safetensors, in either case.
bool HasTensorExtension(const std::filesystem::path& path);

bool IsMissingOrEmpty(const std::filesystem::path& path);

// Whether the file starts as a .npz or safetensors file does. It may still be damaged.
bool StartsAsArchive(const std::filesystem::path& path);

// The first few names, quoted, for a message.
std::string ListMembers(const std::vector<std::string>& names);

// Refuses an archive in which two members would have one name.
absl::Status CheckDistinct(std::vector<std::string> names);

}  // namespace tensift
