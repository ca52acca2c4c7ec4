// Writes an archive whose elements arrive in pieces, and need never all be in memory.
#pragma once

#include <filesystem>
#include <utility>

#include "absl/status/statusor.h"
#include "core/files/elements.h"
#include "core/files/files.h"
#include "core/files/io.h"
#include "core/files/safetensors_header.h"

namespace tensift {

// Errors are as in files.h. Dropped before the commit, it leaves nothing.
class ArchiveWriter {
 public:
  // The extension chooses the format. Only safetensors has metadata.
  static absl::StatusOr<ArchiveWriter> Create(const std::filesystem::path& path, Metadata metadata);

  // Call it once. `elements` supplies the tensors' bytes, one tensor after another.
  absl::Status Write(absl::Span<const NamedTensor> headers, ByteSource elements);

  // Puts the file in the place of any that was there, and on the disk.
  absl::Status Commit() { return Blame(file_.CommitDurably()); }

 private:
  ArchiveWriter(std::filesystem::path path, Metadata metadata, OutputFile file)
      : path_(std::move(path)), metadata_(std::move(metadata)), file_(std::move(file)) {}

  absl::Status Blame(const absl::Status& status) const { return AboutFile(path_, status); }

  std::filesystem::path path_;
  Metadata metadata_;
  OutputFile file_;
};

}  // namespace tensift
