// A folder of an operator's own files. It is never written or locked, so servers can share one.
#pragma once

#include <filesystem>
#include <functional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "core/files/files.h"

namespace tensift {

class ImportDir {
 public:
  // Where a tensor is: a file, relative to the folder, and the name of a member.
  using Source = std::pair<std::filesystem::path, std::string>;

  struct Loaded {
    std::string name;
    Tensor tensor;
    Source source;
  };

  struct Indexed {
    std::string name;
    Source source;
  };

  // Lists the tensor files and the indexes in the folder and below it, hidden ones aside.
  // A folder that cannot be listed is Reason::kStorageFailed.
  static absl::StatusOr<ImportDir> Open(const std::filesystem::path& path);

  // Member "w" of model.safetensors is named "model/w", and scans/a.npy is named "scans/a". Names
  // are distinct, but are the files' own text: the caller checks that it can serve them. An error
  // stands for each file or member that cannot be read, and names it.
  std::vector<absl::StatusOr<Loaded>> LoadAll(
      Allocator& allocator, const std::function<bool(const std::string& name)>& wanted) const;

  // The names that the indexes of sharded checkpoints give: if model.safetensors.index.json maps
  // "w" to a shard, that member is also named "model/w". An error stands for each index that is
  // damaged, and for each member whose shard is not among the listed files.
  std::vector<absl::StatusOr<Indexed>> ReadIndexes() const;

  absl::StatusOr<Tensor> Load(const Source& source, Allocator& allocator) const;

 private:
  explicit ImportDir(std::filesystem::path path) : path_(std::move(path)) {}

  std::filesystem::path path_;
  // Both relative to path_.
  std::set<std::filesystem::path> files_;
  std::set<std::filesystem::path> indexes_;
};

}  // namespace tensift
