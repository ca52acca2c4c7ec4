#include "tensor/files/tensor_file.h"

#include <algorithm>

#include "absl/strings/escaping.h"
#include "tensor/files/npy.h"
#include "tensor/overloaded.h"

namespace tensift {

absl::StatusOr<TensorFile::Format> TensorFile::OpenByContent(const std::filesystem::path& path) {
  ASSIGN_OR_RETURN(InputFile file, InputFile::Open(path));
  if (file.size() == 0) return BadFile("the file is empty");
  // Enough to show a person what else it is, such as a Git LFS pointer or an error page.
  std::string start(std::min<int64_t>(file.size(), 24), '\0');
  int64_t offset = 0;
  RETURN_IF_ERROR(file.Read(offset, start.data(), std::ssize(start)));

  if (start.starts_with(kNpyMagic)) return Format(std::move(file));
  if (start.size() > 8 && start[8] == '{') return SafetensorsFile::Open(std::move(file));
  if (start.starts_with("PK\3\4") || start.starts_with("PK\5\6")) return NpzFile::Open(file);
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
  if (tensor.ok()) return tensor;
  return Within(is_archive() ? absl::StrCat(label_, ": member ", Quoted(names_[index])) : label_,
                tensor.status());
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
