#include "tensor/files/files.h"

#include <algorithm>
#include <utility>

#include "absl/strings/strip.h"
#include "tensor/files/npy.h"
#include "tensor/files/tensor_file.h"

namespace tensift {
namespace {

namespace fs = std::filesystem;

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

absl::StatusOr<size_t> ChooseMember(const TensorFile& file,
                                    const std::optional<std::string>& member) {
  const std::vector<std::string>& names = file.names();
  if (names.empty()) return BadFile("it holds no tensors");
  if (!member) {
    if (names.size() == 1) return 0;
    return BadFile("it holds ", names.size(),
                   " tensors, so name one after a colon: ", ListMembers(names));
  }
  // An archiver lists the members of a .npz file with their extension.
  for (std::string_view name : {std::string_view(*member), absl::StripSuffix(*member, ".npy")}) {
    const auto found = std::ranges::find(names, name);
    if (found != names.end()) return found - names.begin();
  }
  return BadFile("it has no member ", Quoted(*member), "; it holds ",
                 file.is_archive() ? ListMembers(names) : "one tensor, which needs no name");
}

absl::StatusOr<OutputFile> CreateOutput(const fs::path& path) {
  if (!HasTensorExtension(path)) {
    return BadFile("its name must end in .npy, .npz or .safetensors, which chooses the format");
  }
  // A symbolic link stays one, and the file behind it is replaced.
  std::error_code missing;
  const fs::path resolved = fs::canonical(path, missing);
  return OutputFile::Create(missing ? path : resolved);
}

absl::Status Write(const fs::path& path, absl::Span<const NamedTensor> tensors) {
  if (tensors.empty()) return BadFile("there is no tensor to write");
  std::vector<std::string> names;
  for (const auto& [name, tensor] : tensors) {
    if (!tensor.has_elements()) return BadFile("only the shape of ", Quoted(name), " is known");
    names.push_back(name);
  }
  RETURN_IF_ERROR(CheckDistinct(std::move(names)));

  ASSIGN_OR_RETURN(OutputFile file, CreateOutput(path));
  if (ExtensionOf(path) == ".safetensors") {
    RETURN_IF_ERROR(WriteSafetensors(tensors, {}, file));
  } else if (ExtensionOf(path) == ".npz") {
    RETURN_IF_ERROR(WriteNpz(tensors, file));
  } else if (tensors.size() == 1) {
    const auto write = [&](std::string_view bytes) { return file.Write(bytes); };
    RETURN_IF_ERROR(write(NpyPreamble(tensors[0].tensor)));
    RETURN_IF_ERROR(WriteElements(tensors[0].tensor, write));
  } else {
    return BadFile("a .npy file holds one tensor, not ", tensors.size(),
                   "; use .npz or .safetensors");
  }
  return file.Commit();
}

absl::Status AboutFile(const fs::path& path, const absl::Status& status) {
  return status.ok() ? status : BadFile(FormatPath(path), ": ", status.message());
}

}  // namespace

absl::StatusOr<Tensor> ReadTensor(const fs::path& path, const std::optional<std::string>& member,
                                  const ReadOptions& options) {
  ASSIGN_OR_RETURN(const TensorFile file, TensorFile::Open(path));
  const absl::StatusOr<size_t> index = ChooseMember(file, member);
  RETURN_IF_ERROR(AboutFile(path, index.status()));
  return file.Read(*index, options);
}

absl::StatusOr<std::vector<NamedTensor>> ReadTensors(const fs::path& path,
                                                     const ReadOptions& options) {
  ASSIGN_OR_RETURN(const TensorFile file, TensorFile::Open(path));
  std::vector<NamedTensor> tensors;
  for (const std::string& name : file.names()) {
    ASSIGN_OR_RETURN(Tensor tensor, file.Read(tensors.size(), options));
    tensors.push_back({name, std::move(tensor)});
  }
  return tensors;
}

absl::Status WriteTensors(const fs::path& path, absl::Span<const NamedTensor> tensors) {
  return AboutFile(path, Write(path, tensors));
}

absl::Status WriteTensor(const fs::path& path, const Tensor& tensor) {
  return WriteTensors(path, {{"arr_0", tensor}});
}

absl::Status CheckWritable(const fs::path& path) {
  return AboutFile(path, CreateOutput(path).status());
}

}  // namespace tensift
