#include "server/store/disk/import_dir.h"

#include <map>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "core/base/units.h"
#include "core/files/tensor_file.h"
#include "nlohmann/json.hpp"

namespace tensift {

namespace fs = std::filesystem;

namespace {

// As in model.safetensors.index.json, and in model.safetensors.index.fp16.json for a variant.
constexpr std::string_view kIndexMark = ".safetensors.index.";
constexpr int64_t kMaxIndexBytes = 100 * kMiB;

bool IsIndex(const fs::path& path) {
  return path.extension() == ".json" && absl::StrContains(path.filename().native(), kIndexMark);
}

// "model" and "model.fp16" for those two, as if each checkpoint were one file.
fs::path CheckpointOf(fs::path index) {
  index.replace_filename(absl::StrReplaceAll(index.filename().native(), {{kIndexMark, "."}}));
  return index.replace_extension();
}

// The file name of each member's shard, by the member's name.
absl::StatusOr<std::map<std::string, std::string>> ReadWeightMap(const fs::path& index) {
  ASSIGN_OR_RETURN(const InputFile file, InputFile::Open(index));
  if (file.size() > kMaxIndexBytes) {
    return BadFile("it takes ", file.size(), " bytes; the most for an index is ", kMaxIndexBytes);
  }
  std::string text(file.size(), '\0');
  int64_t offset = 0;
  RETURN_IF_ERROR(file.Read(offset, text.data(), file.size()));
  try {
    return nlohmann::json::parse(text).at("weight_map").get<std::map<std::string, std::string>>();
  } catch (const nlohmann::json::parse_error& error) {
    return BadFile("it stops being JSON at byte ", error.byte);
  } catch (const nlohmann::json::exception&) {
    return BadFile("it has no \"weight_map\" from names to files");
  }
}

}  // namespace

absl::StatusOr<ImportDir> ImportDir::Open(const fs::path& path) {
  ImportDir folder(path);
  std::error_code error;
  // The folder itself must be readable. One below it need not be: a volume has its lost+found.
  fs::recursive_directory_iterator it(path, error);
  if (!error) it = {path, fs::directory_options::skip_permission_denied, error};
  for (; !error && it != fs::end(it); it.increment(error)) {
    if (it->path().filename().native().starts_with('.')) {
      it.disable_recursion_pending();
    } else if (HasTensorExtension(it->path())) {
      folder.files_.insert(it->path().lexically_relative(path));
    } else if (IsIndex(it->path())) {
      folder.indexes_.insert(it->path().lexically_relative(path));
    }
  }
  if (error) {
    return Within("import folder " + FormatPath(path), StorageError("list it", error.value()));
  }
  return folder;
}

std::vector<absl::StatusOr<ImportDir::Loaded>> ImportDir::LoadAll(
    Allocator& allocator, const std::function<bool(const std::string& name)>& wanted) const {
  std::vector<absl::StatusOr<Loaded>> loaded;
  std::set<std::string> taken;
  for (const fs::path& relative : files_) {
    const absl::StatusOr<TensorFile> file = TensorFile::Open(path_ / relative);
    if (!file.ok()) {
      loaded.emplace_back(file.status());
      continue;
    }
    const auto load = [&](size_t index, std::string name) -> absl::StatusOr<Loaded> {
      if (!taken.insert(name).second) {
        return BadFile(FormatPath(path_ / relative), ": an earlier file has taken the name ",
                       Quoted(name));
      }
      ASSIGN_OR_RETURN(Tensor tensor, file->Read(index, {.allocator = &allocator}));
      return Loaded{std::move(name), std::move(tensor), {relative, file->names()[index]}};
    };
    for (size_t index = 0; index < file->names().size(); ++index) {
      std::string name = fs::path(relative).replace_extension();
      if (file->is_archive()) absl::StrAppend(&name, "/", file->names()[index]);
      if (wanted(name)) loaded.push_back(load(index, std::move(name)));
    }
  }
  return loaded;
}

std::vector<absl::StatusOr<ImportDir::Indexed>> ImportDir::ReadIndexes() const {
  std::vector<absl::StatusOr<Indexed>> indexed;
  for (const fs::path& index : indexes_) {
    const std::string label = FormatPath(path_ / index);
    const auto shards = ReadWeightMap(path_ / index);
    if (!shards.ok()) {
      indexed.emplace_back(Within(label, shards.status()));
      continue;
    }
    const std::string checkpoint = CheckpointOf(index);
    for (const auto& [member, shard] : *shards) {
      const fs::path file = (index.parent_path() / shard).lexically_normal();
      if (files_.contains(file)) {
        indexed.emplace_back(Indexed{absl::StrCat(checkpoint, "/", member), {file, member}});
      } else {
        indexed.emplace_back(
            BadFile(label, ": its shard ", Quoted(shard), " is not in the import folder"));
      }
    }
  }
  return indexed;
}

absl::StatusOr<Tensor> ImportDir::Load(const Source& source, Allocator& allocator) const {
  return ReadTensor(path_ / source.first, source.second, {.allocator = &allocator});
}

}  // namespace tensift
