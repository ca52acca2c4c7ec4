#include "tensor/files/safetensors.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <string_view>

#include "tensor/files/elements.h"

namespace tensift {
namespace {

using Entry = SafetensorsHeader::Entry;

// The reference reader's limit.
constexpr uint64_t kMaxJsonBytes = 100'000'000;

// In the order of kAllDTypes. The format has no complex128, which is written as pairs of F64.
constexpr std::array<std::string_view, kAllDTypes.size()> kCodes = {
    "BOOL", "I8",  "I16",  "I32", "I64", "U8",  "U16", "U32",
    "U64",  "F16", "BF16", "F32", "F64", "C64", "F64"};

// The metadata key that tells such pairs from a float64 tensor.
std::string DTypeKey(std::string_view member) { return absl::StrCat("tensift.dtype.", member); }

absl::Status CheckHeaderSize(uint64_t bytes) {
  if (bytes <= kMaxJsonBytes) return absl::OkStatus();
  return BadFile("its header takes ", bytes, " bytes; the most is ", kMaxJsonBytes);
}

absl::Status CheckCoverage(const std::vector<Entry>& entries, int64_t data_bytes) {
  std::vector<const Entry*> in_order;
  in_order.reserve(entries.size());
  for (const Entry& entry : entries) in_order.push_back(&entry);
  std::ranges::sort(in_order, {}, [](const Entry* e) { return std::pair(e->begin, e->end); });
  int64_t end = 0;
  for (const Entry* entry : in_order) {
    if (entry->begin != end) {
      return BadFile("its header is damaged: ", Quoted(entry->name), " starts at byte ",
                     entry->begin, " of the data, and what comes before it ends at ", end);
    }
    end = entry->end;
  }
  if (end < data_bytes) return BadFile("it has ", data_bytes - end, " bytes after its last tensor");
  return CheckRoom("its data", end, data_bytes);
}

// The dtype and shape that an entry stands for, if its offsets agree with them.
absl::StatusOr<Tensor> DeclaredTensor(const Entry& entry, const Metadata& metadata) {
  const auto* code = std::ranges::find(kCodes, entry.dtype);
  if (code == kCodes.end()) return BadFile("its dtype ", Quoted(entry.dtype), " is unsupported");
  Tensor tensor{kAllDTypes[code - kCodes.begin()], entry.shape};
  if (const auto mark = metadata.find(DTypeKey(entry.name));
      mark != metadata.end() && mark->second == Name(DType::kComplex128)) {
    if (tensor.dtype != DType::kFloat64 || tensor.shape.empty() || tensor.shape.back() != 2) {
      return BadFile("it is marked as complex128, but ", Describe(tensor),
                     " is not pairs of float64");
    }
    tensor.dtype = DType::kComplex128;
    tensor.shape.pop_back();
  }
  if (absl::Status valid = CheckShape(tensor.shape); !valid.ok()) return BadFile(valid.message());
  if (tensor.byte_size() != entry.end - entry.begin) {
    return BadFile(Describe(tensor), " takes ", tensor.byte_size(),
                   " bytes, but its data_offsets span ", entry.end - entry.begin);
  }
  return tensor;
}

}  // namespace

absl::StatusOr<SafetensorsFile> SafetensorsFile::Open(InputFile file) {
  int64_t offset = 0;
  uint64_t length = 0;
  RETURN_IF_ERROR(file.Read(offset, &length, sizeof length));
  RETURN_IF_ERROR(CheckHeaderSize(length));
  RETURN_IF_ERROR(CheckRoom("its header", length, file.size() - offset));
  std::string text(length, '\0');
  RETURN_IF_ERROR(file.Read(offset, text.data(), std::ssize(text)));
  ASSIGN_OR_RETURN(SafetensorsHeader header, ParseSafetensorsHeader(text));
  RETURN_IF_ERROR(CheckCoverage(header.entries, file.size() - offset));
  return SafetensorsFile(std::move(file), std::move(header), offset);
}

std::vector<std::string> SafetensorsFile::names() const {
  std::vector<std::string> names;
  names.reserve(header_.entries.size());
  for (const Entry& entry : header_.entries) names.push_back(entry.name);
  return names;
}

absl::StatusOr<Tensor> SafetensorsFile::Read(size_t index, Allocator& allocator) const {
  const Entry& entry = header_.entries[index];
  ASSIGN_OR_RETURN(Tensor tensor, DeclaredTensor(entry, metadata()));
  ASSIGN_OR_RETURN(tensor.buffer, allocator.Allocate(tensor.buffer_size()));
  int64_t offset = data_start_ + entry.begin;
  RETURN_IF_ERROR(file_.Read(offset, tensor.buffer.data(), tensor.byte_size()));
  return tensor;
}

absl::Status WriteSafetensors(absl::Span<const NamedTensor> tensors, Metadata metadata,
                              OutputFile& file) {
  // With the widest dtypes first, every tensor is aligned for a reader that maps the file.
  std::vector<size_t> order(tensors.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {},
                    [&](size_t i) { return std::pair(-Width(tensors[i].tensor.dtype), i); });

  SafetensorsHeader header{std::move(metadata), std::vector<Entry>(tensors.size())};
  int64_t end = 0;
  for (size_t i : order) {
    const auto& [name, tensor] = tensors[i];
    header.entries[i] = {name, std::string(kCodes[static_cast<int>(tensor.dtype) - 1]),
                         tensor.shape, end, end + BytesInFile(tensor)};
    end = header.entries[i].end;
    if (tensor.dtype == DType::kComplex128) {
      header.entries[i].shape.push_back(2);
      header.metadata[DTypeKey(name)] = Name(tensor.dtype);
    }
  }
  ASSIGN_OR_RETURN(std::string text, FormatSafetensorsHeader(header));
  const uint64_t length = CeilDiv(std::ssize(text), 8) * 8;
  RETURN_IF_ERROR(CheckHeaderSize(length));
  text.resize(length, ' ');

  const auto write = [&](std::string_view bytes) { return file.Write(bytes); };
  RETURN_IF_ERROR(write({reinterpret_cast<const char*>(&length), sizeof length}));
  RETURN_IF_ERROR(write(text));
  for (size_t i : order) RETURN_IF_ERROR(WriteElements(tensors[i].tensor, write));
  return absl::OkStatus();
}

}  // namespace tensift
