// The bytes as a .npy, .npz or safetensors file, and as a file of the data folder.

#include <sys/mman.h>
#include <unistd.h>

#include "core/files/npy.h"
#include "core/files/tensor_file.h"
#include "proto/tensor_codec.h"
#include "server/store/disk/saved_file.h"
#include "tests/fuzz/checks.h"
#include "tests/sample_tensors.h"
#include "tests/scratch_folder.h"

namespace tensift::fuzz {
namespace {

Verdict ReadMember(const TensorFile& file, size_t index) {
  DirtyMemory zeros(0);
  DirtyMemory ones(0xFF);
  const absl::StatusOr<Tensor> first = file.Read(index, {DType::kBFloat16, &zeros});
  if (!first.ok()) return Refusal(first.status());
  ASSIGN_OR_RETURN(const Tensor second, file.Read(index, {DType::kBFloat16, &ones}));
  if (!first->has_elements() || BytesOf(*first) != BytesOf(second)) {
    return Finding("part of ", Describe(*first), " was never written");
  }
  return Outcome::kAccepted;
}

std::string NpyWithHeader(char version, std::string_view header) {
  std::string length(version == 1 ? 2 : 4, '\0');
  length[0] = static_cast<char>(header.size());
  return absl::StrCat(kNpyMagic, std::string{version, '\0'}, length, header, std::string(96, 'e'));
}

}  // namespace

Verdict TryFile(std::string_view bytes) {
  const Descriptor in_memory(memfd_create("input", MFD_CLOEXEC));
  if (write(in_memory.get(), bytes.data(), bytes.size()) != std::ssize(bytes)) {
    return Finding("cannot write the input");
  }
  const std::string path = absl::StrCat("/proc/self/fd/", in_memory.get());

  const absl::StatusOr<store::SavedFile> saved = store::SavedFile::Open(path);
  const absl::Status loaded = saved.ok() ? saved->Verify() : saved.status();
  if (!loaded.ok()) RETURN_IF_ERROR(Refusal(loaded).status());

  const absl::StatusOr<TensorFile> file = TensorFile::Open(path);
  if (!file.ok()) return Refusal(file.status());
  Outcome outcome = Outcome::kRefused;
  for (size_t index = 0; index < file->names().size(); ++index) {
    ASSIGN_OR_RETURN(outcome, ReadMember(*file, index));
  }
  return outcome;
}

Seeds FileSeeds() {
  Seeds seeds = {
      NpyWithHeader(1, "{'descr': '>c8', 'fortran_order': True, 'shape': (2, 3, 2), }\n"),
      NpyWithHeader(2, "{'shape': (3L,), \"fortran_order\": False, 'descr': '|V2'}"),
      NpyWithHeader(3, "{'descr': [('a', '<i4')], 'fortran_order': False, 'shape': ()}"),
      NpyWithHeader(1, "{'descr': '<U3', 'fortran_order': True, 'shape': (0, 72057594037927936)}"),
  };
  const ScratchFolder folder;
  const auto keep = [&](std::string_view name, const absl::Status& written) {
    if (written.ok()) seeds.push_back(folder.Read(name));
  };
  for (int number = 1; number <= v1::Dtype_MAX; ++number) {
    const Tensor x = NoiseTensor(proto::DecodeDType(number).value(), {2, number % 4});
    const std::vector<NamedTensor> both = {{"x", x}, {"m", NoiseTensor(DType::kBool, {})}};
    keep("a.npy", WriteTensor(folder / "a.npy", x));
    for (const char* name : {"a.npz", "a.safetensors"})
      keep(name, WriteTensors(folder / name, both));
  }
  for (const auto& saved : std::filesystem::directory_iterator(TENSIFT_SAVED_FILES)) {
    std::filesystem::copy(saved, folder.path());
    seeds.push_back(folder.Read(saved.path().filename().string()));
  }
  return seeds;
}

}  // namespace tensift::fuzz
