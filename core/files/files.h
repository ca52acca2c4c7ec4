// Tensors in .npy, .npz and safetensors files. docs/files.md describes the formats.
//
// Every error names the file and the cause. It is Reason::kBadFile, unless the caller's allocator
// refused, whose reason is kept.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/tensor/tensor.h"

namespace tensift {

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

struct ReadOptions {
  // What the elements are if the file calls them raw bytes, as NumPy's `<V2` does for bfloat16.
  // It is no cast: a file that names its dtype is read as that dtype.
  std::optional<DType> raw_dtype;
  // Supplies host memory for the elements, once the file is known to be large enough for them.
  Allocator* allocator = &Heap();
};

// Reads the member called `member`, or the file's only tensor. The content decides the format.
// The result is row-major, little-endian and not packed.
absl::StatusOr<Tensor> ReadTensor(const std::filesystem::path& path,
                                  const std::optional<std::string>& member = std::nullopt,
                                  const ReadOptions& options = {});

// Reads every member, in the file's order. The tensor of a .npy file takes the file's stem as name.
absl::StatusOr<std::vector<NamedTensor>> ReadTensors(const std::filesystem::path& path,
                                                     const ReadOptions& options = {});

// Writes host tensors, packed or not, in the format that the extension names. The file appears
// whole or not at all, in the place of any that was there. A .npy file takes exactly one tensor and
// drops its name.
absl::Status WriteTensors(const std::filesystem::path& path, absl::Span<const NamedTensor> tensors);

// What np.savez calls an array that has no name.
inline constexpr std::string_view kDefaultMember = "arr_0";

// WriteTensors for one tensor, which an archive calls kDefaultMember.
absl::Status WriteTensor(const std::filesystem::path& path, const Tensor& tensor);

// Adds a member to a .npz or safetensors file, or replaces the one of that name, whole or not at
// all. The format, the metadata and the other members stay, even those that cannot be read. Makes
// the file if it is missing or empty, and refuses one that is no archive or is damaged.
absl::Status WriteMember(const std::filesystem::path& path, const NamedTensor& member);

// Refuses an unknown extension or a place where no file can be made, before the work of computing
// what would go there. Changes nothing.
absl::Status CheckWritable(const std::filesystem::path& path);
// The same for WriteMember.
absl::Status CheckMemberWritable(const std::filesystem::path& path, const std::string& name);

}  // namespace tensift
