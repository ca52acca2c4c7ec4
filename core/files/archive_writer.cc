#include "core/files/archive_writer.h"

#include "core/files/npz.h"
#include "core/files/safetensors.h"

namespace tensift {

absl::StatusOr<ArchiveWriter> ArchiveWriter::Create(const std::filesystem::path& path) {
  if (ExtensionOf(path) != ".safetensors" && ExtensionOf(path) != ".npz") {
    return AboutFile(
        path, BadFile("its name must end in .safetensors or .npz, which chooses the format"));
  }
  absl::StatusOr<OutputFile> file = OutputFile::Create(BehindLinks(path));
  RETURN_IF_ERROR(AboutFile(path, file.status()));
  return ArchiveWriter(path, *std::move(file));
}

absl::Status ArchiveWriter::Write(absl::Span<const NamedTensor> headers, ByteSource elements) {
  return Blame(ExtensionOf(path_) == ".npz" ? StreamNpz(headers, elements, file_)
                                            : StreamSafetensors(headers, elements, file_));
}

}  // namespace tensift
