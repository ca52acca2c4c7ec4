// A folder of an operator's own files. It is never written or locked, so servers can share one.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "tensor/files/files.h"

namespace tensift {

class ImportDir {
 public:
  // Lists the .safetensors, .npz and .npy files in the folder and below it, hidden ones aside.
  // A folder that cannot be listed is Reason::kStorageFailed.
  static absl::StatusOr<ImportDir> Open(const std::filesystem::path& path);

  // Member "w" of model.safetensors is named "model/w", and scans/a.npy is named "scans/a". Names
  // are distinct, but are the files' own text: the caller checks that it can serve them. An error
  // stands for each file or member that cannot be read, and names it.
  std::vector<absl::StatusOr<NamedTensor>> LoadAll(
      Allocator& allocator, const std::function<bool(const std::string& name)>& wanted) const;

 private:
  ImportDir(std::filesystem::path path, std::vector<std::filesystem::path> files)
      : path_(std::move(path)), files_(std::move(files)) {}

  std::filesystem::path path_;
  std::vector<std::filesystem::path> files_;  // Relative to path_, and sorted.
};

}  // namespace tensift
