#include "core/files/tensor_file.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/strip.h"
#include "core/base/overloaded.h"
#include "core/files/npy.h"

namespace tensift {
namespace {

// Enough to tell the format, or to show a person what else it is, such as a Git LFS pointer.
absl::StatusOr<std::string> ReadStart(const InputFile& file) {
  std::string start(std::min<int64_t>(file.size(), 24), '\0');
  int64_t offset = 0;
  RETURN_IF_ERROR(file.Read(offset, start.data(), std::ssize(start)));
  return start;
}

// The header follows its length. White space may come before its brace; text may have a space at
// that place too, but not the zeros that are the length's upper half.
bool StartsAsSafetensors(std::string_view start) {
  if (start.size() <= 8 || start.starts_with(kNpyMagic)) return false;
  return start[8] == '{' ||
         (absl::ascii_isspace(start[8]) && start.find_first_not_of('\0', 4) == 8);
}

bool StartsAsZip(std::string_view start) {
  return start.starts_with("PK\3\4") || start.starts_with("PK\5\6");
}

}  // namespace

absl::StatusOr<TensorFile::Format> TensorFile::OpenByContent(const std::filesystem::path& path) {
  ASSIGN_OR_RETURN(InputFile file, InputFile::Open(path));
  if (file.size() == 0) return BadFile("the file is empty");
  ASSIGN_OR_RETURN(const std::string start, ReadStart(file));
  if (start.starts_with(kNpyMagic)) return Format(std::move(file));
  if (StartsAsSafetensors(start)) return SafetensorsFile::Open(std::move(file));
  if (StartsAsZip(start)) return NpzFile::Open(std::move(file));
  return BadFile("it is not a .npy, .npz or safetensors file: it starts with \"",
                 absl::CHexEscape(start), "\"");
}

absl::StatusOr<TensorFile> TensorFile::Open(const std::filesystem::path& path) {
  absl::StatusOr<Format> format = OpenByContent(path);
  RETURN_IF_ERROR(Within(FormatPath(path), format.status()));
  TensorFile file(path, *std::move(format));
  RETURN_IF_ERROR(Within(file.label_, CheckDistinct(file.names_)));
  return file;
}

TensorFile::TensorFile(const std::filesystem::path& path, Format format)
    : label_(FormatPath(path)), format_(std::move(format)) {
  std::visit(Overloaded{
                 [&](const InputFile&) { names_.push_back(path.stem()); },
                 [&](const auto& archive) { names_ = archive.names(); },
             },
             format_);
}

absl::StatusOr<Tensor> TensorFile::Read(size_t index, const ReadOptions& options) const {
  absl::StatusOr<Tensor> tensor = std::visit(
      Overloaded{
          [&](const InputFile& npy) {
            int64_t offset = 0;
            const auto read = [&](void* out, int64_t n) { return npy.Read(offset, out, n); };
            return ReadNpy(read, npy.size(), options);
          },
          [&](const NpzFile& npz) { return npz.Read(index, options); },
          [&](const SafetensorsFile& file) { return file.Read(index, *options.allocator); },
      },
      format_);
  return Blame(index, std::move(tensor));
}

absl::StatusOr<Tensor> TensorFile::Check(size_t index, const ReadOptions& options) const {
  const auto* file = std::get_if<SafetensorsFile>(&format_);
  if (file) return Blame(index, file->Declared(index));
  ASSIGN_OR_RETURN(const Tensor tensor, Read(index, options));
  return Tensor{tensor.dtype, tensor.shape};
}

absl::StatusOr<Tensor> TensorFile::Blame(size_t index, absl::StatusOr<Tensor> tensor) const {
  if (tensor.ok()) return tensor;
  return Within(is_archive() ? absl::StrCat(label_, ": member ", Quoted(names_[index])) : label_,
                tensor.status());
}

std::string_view TensorFile::extension() const {
  if (!is_archive()) return ".npy";
  return std::holds_alternative<NpzFile>(format_) ? ".npz" : ".safetensors";
}

bool TensorFile::IsTensor(size_t index) const {
  const auto* npz = std::get_if<NpzFile>(&format_);
  return npz == nullptr || npz->IsArray(index);
}

std::optional<size_t> TensorFile::Find(std::string_view name) const {
  for (const std::string_view spelling : {name, absl::StripSuffix(name, ".npy")}) {
    const auto found = std::ranges::find(names_, spelling);
    if (found != names_.end()) return found - names_.begin();
  }
  return std::nullopt;
}

absl::Status TensorFile::WriteWith(const NamedTensor& member, OutputFile& out) const {
  return std::visit(Overloaded{
                        [](const InputFile&) { return BadFile("a .npy file has no members"); },
                        [&](const auto& archive) { return archive.WriteWith(member, out); },
                    },
                    format_);
}

bool IsMissingOrEmpty(const std::filesystem::path& path) {
  std::error_code no_file;
  return std::filesystem::file_size(path, no_file) == 0 || no_file;
}

bool StartsAsArchive(const std::filesystem::path& path) {
  const absl::StatusOr<InputFile> file = InputFile::Open(path);
  const std::string start = file.ok() ? ReadStart(*file).value_or("") : "";
  return StartsAsSafetensors(start) || StartsAsZip(start);
}

std::string ListMembers(const std::vector<std::string>& names) {
  constexpr size_t kMostListed = 20;
  std::string list;
  for (size_t i = 0; i < std::min(names.size(), kMostListed); ++i) {
    absl::StrAppend(&list, i == 0 ? "" : ", ", Quoted(names[i]));
  }
  if (names.size() > kMostListed) {
    absl::StrAppend(&list, " and ", names.size() - kMostListed, " more");
  }
  return list;
}

bool HasTensorExtension(const std::filesystem::path& path) {
  const std::string extension = ExtensionOf(path);
  return extension == ".npy" || extension == ".npz" || extension == ".safetensors";
}

absl::Status CheckDistinct(std::vector<std::string> names) {
  std::ranges::sort(names);
  const auto twin = std::ranges::adjacent_find(names);
  return twin == names.end() ? absl::OkStatus() : BadFile("two members are called ", Quoted(*twin));
}

}  // namespace tensift
