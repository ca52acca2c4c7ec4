#include "client/cli/output.h"

#include <filesystem>
#include <system_error>

#include "absl/strings/str_format.h"
#include "client/cli/usage_error.h"
#include "core/files/files.h"
#include "core/files/tensor_file.h"
#include "core/text/print.h"

namespace tensift::cli {
namespace {

// The archive that `path` holds, if it holds one. What may be one and cannot be opened is refused,
// since there is no telling what replacing it would lose.
absl::StatusOr<std::optional<TensorFile>> ArchiveAt(const std::string& path) {
  if (IsMissingOrEmpty(path)) return std::nullopt;
  if (!HasArchiveExtension(path) && !StartsAsArchive(path)) return std::nullopt;
  absl::StatusOr<TensorFile> file = TensorFile::Open(path);
  if (!file.ok()) return BadFile(file.status().message(), "; to replace it, delete it first");
  if (!file->is_archive()) return std::nullopt;
  return *std::move(file);
}

// The member of `archive`, which is at `path`, that a result with no name of its own replaces.
std::optional<std::string> MemberMeant(const std::string& path, const TensorFile& archive,
                                       const std::optional<FileName>& subject) {
  const std::vector<std::string>& names = archive.names();
  std::error_code gone;
  if (subject && std::filesystem::equivalent(subject->path, path, gone)) {
    // It was read with no member's name only if the archive has one member.
    if (const auto index = subject->member ? archive.Find(*subject->member) : 0)
      return names[*index];
  }
  // Any ZIP file opens as an archive, so only an archive's extension says that it is meant for one.
  if (names.size() > 1 || !HasArchiveExtension(path)) return std::nullopt;
  if (names.empty()) return std::string(kDefaultMember);
  return archive.IsTensor(0) ? std::optional(names[0]) : std::nullopt;
}

}  // namespace

bool HasArchiveExtension(const std::string& path) {
  return HasTensorExtension(path) && ExtensionOf(path) != ".npy";
}

absl::Status CheckOutput(const FileName& output) {
  if (output.member == "") {
    return UsageError("-o ", FormatPath(output.path), ": needs a member's name after the colon");
  }
  if (output.member) return CheckMemberWritable(output.path, *output.member);
  ASSIGN_OR_RETURN(const std::optional<TensorFile> archive, ArchiveAt(output.path));
  return archive ? CheckMemberWritable(output.path, std::string(kDefaultMember))
                 : CheckWritable(output.path);
}

absl::StatusOr<FileName> ChooseOutputMember(FileName output,
                                            const std::optional<FileName>& subject) {
  if (output.member) return output;
  ASSIGN_OR_RETURN(const std::optional<TensorFile> archive, ArchiveAt(output.path));
  if (!archive) {
    // Another command may make the archive first, and its members must stay.
    if (HasArchiveExtension(output.path) && IsMissingOrEmpty(output.path)) {
      output.member = kDefaultMember;
    }
    return output;
  }
  // With no member's name to keep, a misnamed file becomes what its extension says.
  const bool misnamed =
      HasTensorExtension(output.path) && ExtensionOf(output.path) != archive->extension();
  const std::vector<std::string>& names = archive->names();
  if (misnamed && (names.empty() || (names.size() == 1 && names[0] == kDefaultMember))) {
    return output;
  }

  output.member = MemberMeant(output.path, *archive, subject);
  if (output.member) return output;
  const std::string path = FormatPath(output.path);
  return BadFile(
      path, ": it is an archive that holds ", names.empty() ? "nothing" : ListMembers(names),
      ", so say which to add or replace with -o ", path, ":MEMBER, or delete the file first");
}

absl::Status WriteOutput(const FileName& output, const Tensor& result) {
  return output.member ? WriteMember(output.path, {*output.member, result})
                       : WriteTensor(output.path, result);
}

absl::Status Show(const Tensor& result, const std::optional<FileName>& file) {
  if (file) return WriteOutput(*file, result);
  absl::PrintF("%s\n", FormatTensor(result));
  return absl::OkStatus();
}

}  // namespace tensift::cli
