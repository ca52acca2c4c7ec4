#include "core/files/safetensors.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <optional>
#include <string_view>
#include <tuple>

#include "core/base/units.h"
#include "core/files/elements.h"

namespace tensift {
namespace {

using Entry = SafetensorsHeader::Entry;

// The reference reader's limit.
constexpr uint64_t kMaxJsonBytes = 100'000'000;

std::optional<DType> DTypeOfCode(std::string_view code) {
  for (DType dtype : kAllDTypes) {
    if (!code.empty() && RowOf(dtype).safetensors_code == code) return dtype;
  }
  return std::nullopt;
}

// A complex dtype that the format lacks is written as floats, with a last axis of two.
bool IsWrittenAsPairs(DType dtype) { return RowOf(dtype).safetensors_code.empty(); }

// The metadata key that tells such pairs from a tensor of floats.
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
  const std::optional<DType> written = DTypeOfCode(entry.dtype);
  if (!written) return BadFile("its dtype ", Quoted(entry.dtype), " is unsupported");
  Tensor tensor{*written, entry.shape};
  const auto mark = metadata.find(DTypeKey(entry.name));
  const std::optional<DType> marked =
      mark == metadata.end() ? std::nullopt : ParseDType(mark->second);
  if (marked && IsWrittenAsPairs(*marked)) {
    if (tensor.dtype != PartDType(*marked) || tensor.shape.empty() || tensor.shape.back() != 2) {
      return BadFile("it is marked as ", *marked, ", but ", Describe(tensor), " is not pairs of ",
                     PartDType(*marked));
    }
    tensor.dtype = *marked;
    tensor.shape.pop_back();
  }
  if (absl::Status valid = CheckShape(tensor.shape); !valid.ok()) return BadFile(valid.message());
  if (tensor.byte_size() != entry.end - entry.begin) {
    return BadFile(Describe(tensor), " takes ", tensor.byte_size(),
                   " bytes, but its data_offsets span ", entry.end - entry.begin);
  }
  return tensor;
}

// An entry whose offsets span the tensor's bytes, from zero. Brings its DTypeKey up to date.
Entry EntryFor(const NamedTensor& member, Metadata& metadata) {
  const auto& [name, tensor] = member;
  const bool pairs = IsWrittenAsPairs(tensor.dtype);
  const DType written = pairs ? PartDType(tensor.dtype) : tensor.dtype;
  Entry entry{name, std::string(RowOf(written).safetensors_code), tensor.shape, 0,
              BytesInFile(tensor)};
  metadata.erase(DTypeKey(name));
  if (pairs) {
    entry.shape.push_back(2);
    metadata[DTypeKey(name)] = Name(tensor.dtype);
  }
  return entry;
}

// The bytes of one element. The format's dtypes that tensift lacks take one or less.
int64_t AlignmentOf(const Entry& entry) {
  const std::optional<DType> dtype = DTypeOfCode(entry.dtype);
  return dtype ? Width(*dtype) : 1;
}

// Indices of entries, in the order in which their bytes follow the header.
using DataOrder = std::vector<size_t>;

bool IsAligned(const std::vector<Entry>& entries, const DataOrder& order) {
  int64_t end = 0;
  for (size_t i : order) {
    if (end % AlignmentOf(entries[i]) != 0) return false;
    end += entries[i].end - entries[i].begin;
  }
  return true;
}

// With the widest dtypes first, every tensor is aligned for a reader that maps the file.
void Align(const std::vector<Entry>& entries, DataOrder& order) {
  std::ranges::stable_sort(order, std::greater(),
                           [&](size_t i) { return AlignmentOf(entries[i]); });
}

// The entries keep their sizes, and move to follow `order`.
void LayOut(std::vector<Entry>& entries, const DataOrder& order) {
  int64_t end = 0;
  for (size_t i : order) {
    Entry& entry = entries[i];
    const int64_t bytes = entry.end - entry.begin;
    entry.begin = end;
    entry.end = end += bytes;
  }
}

// All that comes before the data.
absl::StatusOr<std::string> PrefixOf(const SafetensorsHeader& header) {
  ASSIGN_OR_RETURN(std::string text, FormatSafetensorsHeader(header));
  const uint64_t length = CeilDiv(std::ssize(text), 8) * 8;
  RETURN_IF_ERROR(CheckHeaderSize(length));
  text.resize(length, ' ');
  return text.insert(0, reinterpret_cast<const char*>(&length), sizeof length);
}

// Gives `header` an entry for each tensor, and returns the order that aligns them.
DataOrder AddEntries(absl::Span<const NamedTensor> tensors, SafetensorsHeader& header) {
  for (const NamedTensor& member : tensors) {
    header.entries.push_back(EntryFor(member, header.metadata));
  }
  DataOrder order(tensors.size());
  std::iota(order.begin(), order.end(), 0);
  Align(header.entries, order);
  return order;
}

absl::Status CopyBytes(const InputFile& from, int64_t begin, int64_t end, OutputFile& to) {
  std::string piece;
  while (begin < end) {
    piece.resize(std::min(end - begin, kMiB));
    RETURN_IF_ERROR(from.Read(begin, piece.data(), std::ssize(piece)));
    RETURN_IF_ERROR(to.Write(piece));
  }
  return absl::OkStatus();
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

absl::StatusOr<Tensor> SafetensorsFile::Declared(size_t index) const {
  return DeclaredTensor(header_.entries[index], metadata());
}

absl::StatusOr<Tensor> SafetensorsFile::Read(size_t index, Allocator& allocator) const {
  ASSIGN_OR_RETURN(Tensor tensor, Declared(index));
  ASSIGN_OR_RETURN(tensor.buffer, allocator.Allocate(tensor.buffer_size()));
  RETURN_IF_ERROR(ReadPart(index, 0, tensor.buffer.data(), tensor.byte_size()));
  return tensor;
}

absl::Status SafetensorsFile::ReadPart(size_t index, int64_t offset, void* out,
                                       int64_t bytes) const {
  offset += data_start_ + header_.entries[index].begin;
  return file_.Read(offset, out, bytes);
}

absl::Status SafetensorsFile::WriteWith(const NamedTensor& member, OutputFile& out) const {
  const std::vector<Entry>& old = header_.entries;
  DataOrder order(old.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t i) { return std::tuple(old[i].begin, old[i].end, i); });
  const bool was_aligned = IsAligned(old, order);

  SafetensorsHeader header = header_;
  const size_t changed = std::ranges::find(old, member.name, &Entry::name) - old.begin();
  if (changed == old.size()) {
    header.entries.emplace_back();
    order.push_back(changed);
  }
  header.entries[changed] = EntryFor(member, header.metadata);
  if (was_aligned && !IsAligned(header.entries, order)) Align(header.entries, order);

  LayOut(header.entries, order);
  ASSIGN_OR_RETURN(const std::string prefix, PrefixOf(header));
  RETURN_IF_ERROR(out.Write(prefix));
  const auto write = [&](std::string_view bytes) { return out.Write(bytes); };
  for (size_t i : order) {
    RETURN_IF_ERROR(
        i == changed ? WriteElements(member.tensor, write)
                     : CopyBytes(file_, data_start_ + old[i].begin, data_start_ + old[i].end, out));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> SafetensorsPrefix(const NamedTensor& member, Metadata metadata) {
  SafetensorsHeader header{std::move(metadata)};
  header.entries.push_back(EntryFor(member, header.metadata));
  return PrefixOf(header);
}

absl::Status WriteSafetensors(absl::Span<const NamedTensor> tensors, Metadata metadata,
                              OutputFile& file) {
  SafetensorsHeader header{std::move(metadata)};
  const DataOrder order = AddEntries(tensors, header);
  LayOut(header.entries, order);
  ASSIGN_OR_RETURN(const std::string prefix, PrefixOf(header));
  RETURN_IF_ERROR(file.Write(prefix));
  const auto write = [&](std::string_view bytes) { return file.Write(bytes); };
  for (size_t i : order) RETURN_IF_ERROR(WriteElements(tensors[i].tensor, write));
  return absl::OkStatus();
}

absl::Status StreamSafetensors(absl::Span<const NamedTensor> headers, Metadata metadata,
                               ByteSource elements, OutputFile& file) {
  SafetensorsHeader header{std::move(metadata)};
  const DataOrder order = AddEntries(headers, header);
  LayOut(header.entries, order);
  const std::vector<Entry> entries = std::exchange(header.entries, {});
  for (size_t i : order) header.entries.push_back(entries[i]);
  ASSIGN_OR_RETURN(const std::string prefix, PrefixOf(header));
  RETURN_IF_ERROR(file.Write(prefix));

  const int64_t start = std::ssize(prefix);
  std::string piece;
  for (const Entry& entry : entries) {
    for (int64_t offset = start + entry.begin; offset < start + entry.end;) {
      piece.resize(std::min(start + entry.end - offset, kMiB));
      RETURN_IF_ERROR(elements(piece.data(), std::ssize(piece)));
      RETURN_IF_ERROR(file.WriteAt(offset, piece));
    }
  }
  return absl::OkStatus();
}

}  // namespace tensift
