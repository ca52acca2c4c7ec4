// The folder that keeps saved tensors, one safetensors file each. docs/files.md gives its format.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "core/files/descriptor.h"
#include "core/tensor/tensor.h"

namespace tensift {

struct SavedTensor {
  std::string name_space;
  std::string name;
  int64_t version = 0;
  // Kept to the millisecond. The folder only records it: an expired tensor loads like any other.
  std::optional<std::chrono::system_clock::time_point> expiry;
  Tensor tensor;  // In host memory.
};

// Refuses a change whose caller has given up on it.
using StillWanted = std::function<absl::Status()>;

// For one thread at a time. Each call blocks on the disk. A full disk or quota is
// Reason::kDiskFull, and any other failure kStorageFailed.
class DataDir {
 public:
  // Creates the folder if need be, and removes what interrupted saves left in it. Refused while
  // another DataDir, in any process, has it open.
  static absl::StatusOr<std::unique_ptr<DataDir>> Open(const std::filesystem::path& path);

  // One entry for each file: its tensor, or an error that names the file and says that it is
  // damaged, of a newer format (both kBadFile) or refused by `allocator`. Call it before Save and
  // Delete, which rename rather than destroy any file that this object has not loaded or saved.
  absl::StatusOr<std::vector<absl::StatusOr<SavedTensor>>> LoadAll(Allocator& allocator);

  // Returns once the tensor would survive a power cut. A failed save leaves the one before it,
  // and so does one that `still_wanted` refuses once the new file is written.
  absl::Status Save(const SavedTensor& saved, const StillWanted& still_wanted = absl::OkStatus);

  // Returns once the tensor would stay deleted after a power cut. It need not have been saved.
  absl::Status Delete(std::string_view name_space, std::string_view name);

 private:
  DataDir(std::filesystem::path path, Descriptor lock);

  const std::filesystem::path path_;
  const Descriptor lock_;
  std::set<std::filesystem::path> own_files_;  // Those loaded or saved.
};

}  // namespace tensift
