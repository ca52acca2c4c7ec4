#include "core/files/archive_writer.h"

#include "core/files/npz.h"
#include "core/files/safetensors.h"

namespace tensift {

absl::StatusOr<ArchiveWriter> ArchiveWriter::Create(const std::filesystem::path& path,
                                                    Metadata metadata) {
  if (ExtensionOf(path) != ".safetensors" && ExtensionOf(path) != ".npz") {
    return AboutFile(
        path, BadFile("its name must end in .safetensors or .npz, which chooses the format"));
  }
  if (ExtensionOf(path) == ".npz" && !metadata.empty()) {
    return AboutFile(path, BadFile("a .npz file has no metadata; use .safetensors"));
  }
  absl::StatusOr<OutputFile> file = OutputFile::Create(BehindLinks(path));
  RETURN_IF_ERROR(AboutFile(path, file.status()));
  return ArchiveWriter(path, std::move(metadata), *std::move(file));
}

absl::Status ArchiveWriter::Write(absl::Span<const NamedTensor> headers, ByteSource elements) {
  return Blame(ExtensionOf(path_) == ".npz"
                   ? StreamNpz(headers, elements, file_)
                   : StreamSafetensors(headers, metadata_, elements, file_));
}

}  // namespace tensift
