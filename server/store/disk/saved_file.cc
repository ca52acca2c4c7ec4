#include "server/store/disk/saved_file.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <string>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "core/base/units.h"

namespace tensift::store {
namespace {

using std::chrono::milliseconds;

constexpr char kFormatKey[] = "tensift.format";
constexpr char kNamespaceKey[] = "tensift.namespace";
constexpr char kNameKey[] = "tensift.name";
constexpr char kVersionKey[] = "tensift.version";
constexpr char kExpiryKey[] = "tensift.expiry_unix_ms";
constexpr char kChecksumKey[] = "tensift.crc32c";

// Leaves room for the versions that follow it.
constexpr int64_t kMaxVersion = int64_t{1} << 62;

// Small enough to be in the cache still when its checksum is taken.
constexpr int64_t kCopyBytes = 256 * kKiB;

// Empty if there is none.
std::string ValueOf(const Metadata& metadata, std::string_view key) {
  const auto found = metadata.find(key);
  return found == metadata.end() ? "" : found->second;
}

absl::StatusOr<int64_t> NumberOf(const Metadata& metadata, std::string_view key) {
  int64_t number = 0;
  if (absl::SimpleAtoi(ValueOf(metadata, key), &number)) return number;
  return BadFile("it is damaged, or no saved tensor: its metadata has no number ", key);
}

std::string ExpiryText(const Label& label) {
  return label.expiry ? absl::StrCat(label.expiry->time_since_epoch().count()) : "";
}

std::string HexText(uint32_t checksum) {
  return absl::StrCat(absl::Hex(checksum, absl::kZeroPad8));
}

// The elements extend this.
absl::crc32c_t ChecksumOf(const Label& label) {
  return absl::ComputeCrc32c(absl::StrCat(label.key.name_space, "\n", label.key.name, "\n",
                                          label.version, "\n", ExpiryText(label), "\n", label.dtype,
                                          "\n", absl::StrJoin(label.shape, ","), "\n"));
}

// Its length does not depend on the checksum.
absl::StatusOr<std::string> PrefixFor(const Label& label, uint32_t checksum) {
  Metadata metadata = {
      {kFormatKey, absl::StrCat(kFormat)}, {kNamespaceKey, label.key.name_space},
      {kNameKey, label.key.name},          {kVersionKey, absl::StrCat(label.version)},
      {kChecksumKey, HexText(checksum)},
  };
  if (label.expiry) metadata[kExpiryKey] = ExpiryText(label);
  const std::string member = label.key.name == kMetadataKey ? "tensor" : label.key.name;
  return SafetensorsPrefix({member, label.header()}, std::move(metadata));
}

// All but the dtype and the shape.
absl::StatusOr<Label> LabelOf(const Metadata& metadata) {
  ASSIGN_OR_RETURN(const int64_t format, NumberOf(metadata, kFormatKey));
  if (format < 1 || format > kFormat) {
    return BadFile("it is in format ", format, ", and this server reads formats 1 to ", kFormat,
                   format > kFormat ? "; a newer tensiftd wrote it" : "");
  }
  Label label{{ValueOf(metadata, kNamespaceKey), ValueOf(metadata, kNameKey)}};
  if (absl::Status named = CheckKey(label.key); !named.ok()) return BadFile(named.message());
  ASSIGN_OR_RETURN(label.version, NumberOf(metadata, kVersionKey));
  if (label.version < 1 || label.version > kMaxVersion) {
    return BadFile("it is damaged: version ", label.version);
  }
  if (metadata.contains(kExpiryKey)) {
    ASSIGN_OR_RETURN(const int64_t expiry, NumberOf(metadata, kExpiryKey));
    constexpr int64_t kLatest = floor<milliseconds>(Clock::duration::max()).count();
    if (expiry < -kLatest || expiry > kLatest) return BadFile("it is damaged: expiry ", expiry);
    label.expiry.emplace(milliseconds(expiry));
  }
  return label;
}

}  // namespace

absl::StatusOr<SavedFile> SavedFile::Open(const std::filesystem::path& path) {
  ASSIGN_OR_RETURN(InputFile input, InputFile::Open(path));
  ASSIGN_OR_RETURN(SafetensorsFile file, SafetensorsFile::Open(std::move(input)));
  ASSIGN_OR_RETURN(Label label, LabelOf(file.metadata()));
  if (const size_t count = file.names().size(); count != 1) {
    return BadFile("it is damaged: it holds ", count, " tensors, not one");
  }
  ASSIGN_OR_RETURN(Tensor declared, file.Declared(0));
  label.dtype = declared.dtype;
  label.shape = std::move(declared.shape);
  uint32_t checksum = 0;
  if (!absl::SimpleHexAtoi(ValueOf(file.metadata(), kChecksumKey), &checksum)) {
    return BadFile("it is damaged: its metadata has no number ", kChecksumKey);
  }
  return SavedFile(std::move(file), std::move(label), checksum);
}

int64_t SavedFile::format() const { return *NumberOf(file_.metadata(), kFormatKey); }

absl::Status SavedFile::Scan(Canvas* canvas) const {
  std::byte* const memory = canvas ? canvas->memory() : nullptr;
  absl::crc32c_t found = ChecksumOf(label_);
  const int64_t size = label_.bytes();
  std::string transit(memory ? 0 : std::min(size, kCopyBytes), '\0');
  for (int64_t offset = 0; offset < size; offset += kCopyBytes) {
    char* const at = memory ? reinterpret_cast<char*>(memory + offset) : transit.data();
    const std::string_view piece(at, std::min(kCopyBytes, size - offset));
    RETURN_IF_ERROR(file_.ReadPart(0, offset, at, std::ssize(piece)));
    found = absl::ExtendCrc32c(found, piece);
    if (canvas && !memory) RETURN_IF_ERROR(canvas->Write(offset, piece));
  }
  if (static_cast<uint32_t>(found) == checksum_) return absl::OkStatus();
  return BadFile("it is damaged: its checksum is ", HexText(static_cast<uint32_t>(found)),
                 ", and was saved as ", HexText(checksum_));
}

absl::StatusOr<NewSavedFile> NewSavedFile::Create(std::filesystem::path path, Label label) {
  ASSIGN_OR_RETURN(const std::string prefix, PrefixFor(label, 0));
  ASSIGN_OR_RETURN(NewFile file, NewFile::Create(std::move(path)));
  return NewSavedFile(std::move(file), std::move(label), std::ssize(prefix));
}

NewSavedFile::NewSavedFile(NewFile file, Label label, int64_t start)
    : file_(std::move(file)),
      label_(std::move(label)),
      start_(start),
      checksum_(ChecksumOf(label_)) {}

absl::Status NewSavedFile::Append(std::string_view bytes) {
  RETURN_IF_ERROR(Write(settled_, bytes));
  Settle(bytes);
  return absl::OkStatus();
}

absl::Status NewSavedFile::Read(int64_t offset, void* out, int64_t bytes) {
  const int64_t present = std::clamp<int64_t>(written_ - offset, 0, bytes);
  std::memset(static_cast<char*>(out) + present, 0, bytes - present);
  return file_.Read(start_ + offset, out, present);
}

absl::Status NewSavedFile::Write(int64_t offset, std::string_view bytes) {
  if (offset < settled_) {
    settled_ = 0;
    checksum_ = ChecksumOf(label_);
  }
  written_ = std::max(written_, offset + std::ssize(bytes));
  return file_.Write(start_ + offset, bytes);
}

absl::StatusOr<uint32_t> NewSavedFile::Finish() {
  for (std::string piece; settled_ < label_.bytes();) {
    piece.resize(std::min(kCopyBytes, label_.bytes() - settled_));
    RETURN_IF_ERROR(Read(settled_, piece.data(), std::ssize(piece)));
    Settle(piece);
  }
  const auto checksum = static_cast<uint32_t>(checksum_);
  ASSIGN_OR_RETURN(const std::string prefix, PrefixFor(label_, checksum));
  RETURN_IF_ERROR(file_.Write(0, prefix));
  RETURN_IF_ERROR(file_.Finish());
  return checksum;
}

void NewSavedFile::Settle(std::string_view bytes) {
  checksum_ = absl::ExtendCrc32c(checksum_, bytes);
  settled_ += std::ssize(bytes);
  file_.StartWriting(start_ + settled_);
}

}  // namespace tensift::store
