// A tensor's safetensors file, in format 1 or 2. Errors leave it to the caller to name the file.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>

#include "absl/crc/crc32c.h"
#include "absl/status/statusor.h"
#include "core/files/safetensors.h"
#include "server/store/disk/canvas.h"
#include "server/store/disk/folder.h"
#include "server/store/disk/label.h"

namespace tensift::store {

// That of the data folder, and of each file in it.
inline constexpr int64_t kFormat = 2;

class SavedFile {
 public:
  // Checks all but the elements.
  static absl::StatusOr<SavedFile> Open(const std::filesystem::path& path);

  const Label& label() const { return label_; }
  int64_t format() const;
  // It covers the label and the elements.
  uint32_t checksum() const { return checksum_; }

  // Refuses damaged elements only once it has copied them.
  absl::Status CopyTo(Canvas& canvas) const { return Scan(&canvas); }
  absl::Status Verify() const { return Scan(nullptr); }

 private:
  SavedFile(SafetensorsFile file, Label label, uint32_t checksum)
      : file_(std::move(file)), label_(std::move(label)), checksum_(checksum) {}

  absl::Status Scan(Canvas* canvas) const;

  SafetensorsFile file_;
  Label label_;
  uint32_t checksum_;
};

// Takes the elements through Append, or as a canvas, for which Finish must read them again.
class NewSavedFile : public Canvas {
 public:
  static absl::StatusOr<NewSavedFile> Create(std::filesystem::path path, Label label);

  absl::Status Append(std::string_view bytes);

  absl::Status Read(int64_t offset, void* out, int64_t bytes) override;
  absl::Status Write(int64_t offset, std::string_view bytes) override;

  // As NewFile's. Returns the checksum.
  absl::StatusOr<uint32_t> Finish();
  void Keep() { file_.Keep(); }

 private:
  NewSavedFile(NewFile file, Label label, int64_t start);

  // Counts the next bytes as final.
  void Settle(std::string_view bytes);

  NewFile file_;
  Label label_;
  int64_t start_;        // Of the elements.
  int64_t written_ = 0;  // Any later ones read as zero.
  int64_t settled_ = 0;
  absl::crc32c_t checksum_;  // Up to there.
};

}  // namespace tensift::store
