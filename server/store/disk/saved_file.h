// One file of the data folder, in format 1. Errors leave it to the caller to name the file.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "core/files/io.h"
#include "server/store/disk/data_dir.h"

namespace tensift {

inline constexpr std::string_view kSavedExtension = ".safetensors";

// Short, free of separators, and different for different tensors even where case is ignored.
std::string SavedFileName(std::string_view name_space, std::string_view name);

absl::Status WriteSavedFile(const SavedTensor& saved, OutputFile& file);

// Checks the format, the checksum and the file's name.
absl::StatusOr<SavedTensor> ReadSavedFile(const std::filesystem::path& path, Allocator& allocator);

}  // namespace tensift
