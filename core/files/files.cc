#include "core/files/files.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/strip.h"
#include "core/files/npy.h"
#include "core/files/tensor_file.h"
#include "utf8_validity.h"

namespace tensift {
namespace {

namespace fs = std::filesystem;

absl::StatusOr<size_t> ChooseMember(const TensorFile& file,
                                    const std::optional<std::string>& member) {
  const std::vector<std::string>& names = file.names();
  if (names.empty()) return BadFile("it holds no tensors");
  if (!member) {
    if (names.size() == 1) return 0;
    return BadFile("it holds ", names.size(),
                   " tensors, so name one after a colon: ", ListMembers(names));
  }
  if (const std::optional<size_t> index = file.Find(*member)) return *index;
  return BadFile("it has no member ", Quoted(*member), "; it holds ",
                 file.is_archive() ? ListMembers(names) : "one tensor, which needs no name");
}

absl::StatusOr<OutputFile> CreateOutput(const fs::path& path) {
  if (!HasTensorExtension(path)) {
    return BadFile("its name must end in .npy, .npz or .safetensors, which chooses the format");
  }
  return OutputFile::Create(BehindLinks(path));
}

absl::Status CheckHasElements(const NamedTensor& member) {
  if (member.tensor.has_elements()) return absl::OkStatus();
  return BadFile("only the shape of ", Quoted(member.name), " is known");
}

absl::Status Write(const fs::path& path, absl::Span<const NamedTensor> tensors) {
  if (tensors.empty()) return BadFile("there is no tensor to write");
  std::vector<std::string> names;
  for (const NamedTensor& member : tensors) {
    RETURN_IF_ERROR(CheckHasElements(member));
    names.push_back(member.name);
  }
  RETURN_IF_ERROR(CheckDistinct(std::move(names)));

  ASSIGN_OR_RETURN(OutputFile file, CreateOutput(path));
  if (ExtensionOf(path) == ".safetensors") {
    RETURN_IF_ERROR(WriteSafetensors(tensors, {}, file));
  } else if (ExtensionOf(path) == ".npz") {
    RETURN_IF_ERROR(WriteNpz(tensors, file));
  } else if (tensors.size() == 1) {
    const auto write = [&](std::string_view bytes) { return file.Write(bytes); };
    RETURN_IF_ERROR(write(NpyPreamble(tensors[0].tensor)));
    RETURN_IF_ERROR(WriteElements(tensors[0].tensor, write));
  } else {
    return BadFile("a .npy file holds one tensor, not ", tensors.size(),
                   "; use .npz or .safetensors");
  }
  return file.Commit();
}

absl::Status CheckMemberName(const fs::path& path, const std::string& name,
                             std::string_view format) {
  if (format == ".npy") {
    return AboutFile(path, BadFile("a .npy file has no members; use .npz or .safetensors"));
  }
  if (!utf8_range::IsStructurallyValid(name)) {
    return AboutFile(path, BadFile("the name \"", absl::CHexEscape(name), "\" is not UTF-8"));
  }
  if (format == ".safetensors" && name == kMetadataKey) {
    return AboutFile(path, BadFile("the format reserves the name ", kMetadataKey));
  }
  return absl::OkStatus();
}

// The archive at `path` that is to be written again with the member `name`. Nothing if the file is
// to be made anew, in the format of its extension.
absl::StatusOr<std::optional<TensorFile>> ArchiveToChange(const fs::path& path,
                                                          const std::string& name) {
  if (IsMissingOrEmpty(path)) {
    RETURN_IF_ERROR(CheckMemberName(path, name, ExtensionOf(path)));
    RETURN_IF_ERROR(CheckWritable(path));
    return std::nullopt;
  }
  ASSIGN_OR_RETURN(TensorFile archive, TensorFile::Open(path));
  RETURN_IF_ERROR(CheckMemberName(path, name, archive.extension()));
  return archive;
}

// Makes those who change an archive take turns, so that none drops the member of another. The lock
// is on the folder because the file is replaced, or is not there yet. Not every disk has locks.
Descriptor LockFolderOf(const fs::path& file) {
  Descriptor folder(open(("." / file).parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  while (flock(folder.get(), LOCK_EX) != 0 && errno == EINTR) continue;
  return folder;
}

absl::Status Rewrite(const fs::path& target, const TensorFile& archive, const NamedTensor& member) {
  RETURN_IF_ERROR(CheckHasElements(member));
  ASSIGN_OR_RETURN(OutputFile file, OutputFile::Create(target));
  RETURN_IF_ERROR(archive.WriteWith(member, file));
  // A power cut must not take the other members, which no command could compute again.
  RETURN_IF_ERROR(file.Sync());
  return file.Commit();
}

}  // namespace

absl::StatusOr<Tensor> ReadTensor(const fs::path& path, const std::optional<std::string>& member,
                                  const ReadOptions& options) {
  ASSIGN_OR_RETURN(const TensorFile file, TensorFile::Open(path));
  const absl::StatusOr<size_t> index = ChooseMember(file, member);
  RETURN_IF_ERROR(AboutFile(path, index.status()));
  return file.Read(*index, options);
}

absl::StatusOr<std::vector<NamedTensor>> ReadTensors(const fs::path& path,
                                                     const ReadOptions& options) {
  ASSIGN_OR_RETURN(const TensorFile file, TensorFile::Open(path));
  std::vector<NamedTensor> tensors;
  for (const std::string& name : file.names()) {
    ASSIGN_OR_RETURN(Tensor tensor, file.Read(tensors.size(), options));
    tensors.push_back({name, std::move(tensor)});
  }
  return tensors;
}

absl::Status WriteTensors(const fs::path& path, absl::Span<const NamedTensor> tensors) {
  return AboutFile(path, Write(path, tensors));
}

absl::Status WriteTensor(const fs::path& path, const Tensor& tensor) {
  return WriteTensors(path, {{std::string(kDefaultMember), tensor}});
}

absl::Status CheckWritable(const fs::path& path) {
  return AboutFile(path, CreateOutput(path).status());
}

absl::Status WriteMember(const fs::path& path, const NamedTensor& member) {
  const fs::path target = BehindLinks(path);
  const Descriptor turn = LockFolderOf(target);
  ASSIGN_OR_RETURN(const std::optional<TensorFile> archive, ArchiveToChange(path, member.name));
  NamedTensor written = member;
  // An archiver lists the members of a .npz file with their extension.
  if ((archive ? std::string(archive->extension()) : ExtensionOf(path)) == ".npz" &&
      !(archive && std::ranges::count(archive->names(), member.name) > 0)) {
    written.name = absl::StripSuffix(member.name, ".npy");
  }
  return AboutFile(path, archive ? Rewrite(target, *archive, written) : Write(path, {written}));
}

absl::Status CheckMemberWritable(const fs::path& path, const std::string& name) {
  RETURN_IF_ERROR(ArchiveToChange(path, name).status());
  return AboutFile(path, OutputFile::Create(BehindLinks(path)).status());
}

}  // namespace tensift
