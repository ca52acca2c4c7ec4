#include "server/store/disk/import_dir.h"

#include <algorithm>
#include <set>
#include <string>

#include "tensor/files/tensor_file.h"

namespace tensift {

namespace fs = std::filesystem;

absl::StatusOr<ImportDir> ImportDir::Open(const fs::path& path) {
  std::vector<fs::path> files;
  std::error_code error;
  // The folder itself must be readable. One below it need not be: a volume has its lost+found.
  fs::recursive_directory_iterator it(path, error);
  if (!error) it = {path, fs::directory_options::skip_permission_denied, error};
  for (; !error && it != fs::end(it); it.increment(error)) {
    if (it->path().filename().native().starts_with('.')) {
      it.disable_recursion_pending();
    } else if (HasTensorExtension(it->path())) {
      files.push_back(it->path().lexically_relative(path));
    }
  }
  if (error) {
    return Within("import folder " + FormatPath(path), StorageError("list it", error.value()));
  }
  std::ranges::sort(files);
  return ImportDir(path, std::move(files));
}

std::vector<absl::StatusOr<NamedTensor>> ImportDir::LoadAll(
    Allocator& allocator, const std::function<bool(const std::string& name)>& wanted) const {
  std::vector<absl::StatusOr<NamedTensor>> loaded;
  std::set<std::string> taken;
  for (const fs::path& relative : files_) {
    const absl::StatusOr<TensorFile> file = TensorFile::Open(path_ / relative);
    if (!file.ok()) {
      loaded.emplace_back(file.status());
      continue;
    }
    const auto load = [&](size_t index, std::string name) -> absl::StatusOr<NamedTensor> {
      if (!taken.insert(name).second) {
        return BadFile(FormatPath(path_ / relative), ": an earlier file has taken the name ",
                       Quoted(name));
      }
      ASSIGN_OR_RETURN(Tensor tensor, file->Read(index, {.allocator = &allocator}));
      return NamedTensor{std::move(name), std::move(tensor)};
    };
    for (size_t index = 0; index < file->names().size(); ++index) {
      std::string name = fs::path(relative).replace_extension();
      if (file->is_archive()) absl::StrAppend(&name, "/", file->names()[index]);
      if (wanted(name)) loaded.push_back(load(index, std::move(name)));
    }
  }
  return loaded;
}

}  // namespace tensift
