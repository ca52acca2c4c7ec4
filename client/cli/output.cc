#include "client/cli/output.h"

#include <filesystem>
#include <set>
#include <system_error>

#include "client/cli/usage_error.h"
#include "tensor/files/files.h"
#include "tensor/files/tensor_file.h"

namespace tensift::cli {
namespace {

// The archive that `path` holds, if it holds one. One that cannot be opened is refused, since there
// is no telling what replacing it would lose.
absl::StatusOr<std::optional<TensorFile>> ArchiveAt(const std::string& path) {
  std::error_code no_file;
  if (!std::filesystem::is_regular_file(path, no_file)) return std::nullopt;
  const bool may_be_one =
      InputFile::Open(path).ok() ? StartsAsArchive(path) : ExtensionOf(path) != ".npy";
  if (!may_be_one) return std::nullopt;
  absl::StatusOr<TensorFile> archive = TensorFile::Open(path);
  if (archive.ok()) return *std::move(archive);
  return BadFile(archive.status().message(), "; to replace it, delete it first");
}

// The member of `archive`, which is at `path`, that a result with no name of its own replaces.
std::optional<std::string> MemberMeant(const std::string& path, const TensorFile& archive,
                                       absl::Span<const FileOperand> read) {
  const std::vector<std::string>& names = archive.names();
  if (names.empty()) return std::string(kDefaultMember);
  if (names.size() == 1) return names[0];

  bool is_read = false;
  std::set<std::optional<size_t>> subjects;
  for (const auto& [name, is_subject] : read) {
    std::error_code gone;
    if (!name.member || !std::filesystem::equivalent(name.path, path, gone)) continue;
    is_read = true;
    if (is_subject) subjects.insert(archive.Find(*name.member));
  }
  if (subjects.size() == 1 && *subjects.begin()) return names[**subjects.begin()];
  // An earlier run of this command wrote that one, unless np.savez numbered several.
  if (!is_read && archive.Find(kDefaultMember) && !archive.Find("arr_1")) {
    return std::string(kDefaultMember);
  }
  return std::nullopt;
}

}  // namespace

absl::Status CheckOutput(const FileName& output) {
  if (output.member == "") {
    return UsageError("-o ", FormatPath(output.path), ": needs a member's name after the colon");
  }
  if (output.member) return CheckMemberWritable(output.path, *output.member);
  ASSIGN_OR_RETURN(const std::optional<TensorFile> archive, ArchiveAt(output.path));
  return archive ? CheckMemberWritable(output.path, std::string(kDefaultMember))
                 : CheckWritable(output.path);
}

absl::StatusOr<FileName> ChooseOutputMember(FileName output, absl::Span<const FileOperand> read) {
  if (output.member) return output;
  ASSIGN_OR_RETURN(const std::optional<TensorFile> archive, ArchiveAt(output.path));
  if (!archive) return output;
  // With no other member to keep, a misnamed file becomes what its extension says.
  const bool misnamed =
      HasTensorExtension(output.path) && ExtensionOf(output.path) != archive->extension();
  if (misnamed && archive->names().size() <= 1) return output;

  output.member = MemberMeant(output.path, *archive, read);
  if (output.member) return output;
  const std::string path = FormatPath(output.path);
  return BadFile(path, ": it holds ", archive->names().size(), " tensors (",
                 ListMembers(archive->names()), "), so say which to add or replace with -o ", path,
                 ":MEMBER, or delete the file first");
}

absl::Status WriteOutput(const FileName& output, const Tensor& result) {
  return output.member ? WriteMember(output.path, {*output.member, result})
                       : WriteTensor(output.path, result);
}

}  // namespace tensift::cli
