#include "server/store/disk/saved_file.h"

#include <openssl/sha.h>

#include <array>
#include <chrono>
#include <utility>

#include "absl/crc/crc32c.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "core/files/elements.h"
#include "core/files/safetensors.h"

namespace tensift {
namespace {

using std::chrono::milliseconds;
using std::chrono::system_clock;

constexpr int64_t kFormat = 1;

constexpr char kFormatKey[] = "tensift.format";
constexpr char kNamespaceKey[] = "tensift.namespace";
constexpr char kNameKey[] = "tensift.name";
constexpr char kVersionKey[] = "tensift.version";
constexpr char kExpiryKey[] = "tensift.expiry_unix_ms";
constexpr char kChecksumKey[] = "tensift.crc32c";

// A hint for a person who lists the folder.
std::string Slug(std::string_view text) {
  std::string slug(text.substr(0, 48));
  for (char& c : slug) c = absl::ascii_isalnum(c) ? c : '_';
  return slug;
}

// Empty if there is none.
std::string Value(const Metadata& metadata, std::string_view key) {
  const auto found = metadata.find(key);
  return found == metadata.end() ? "" : found->second;
}

absl::StatusOr<int64_t> Number(const Metadata& metadata, std::string_view key) {
  int64_t number = 0;
  if (absl::SimpleAtoi(Value(metadata, key), &number)) return number;
  return BadFile("it is damaged, or no saved tensor: its metadata has no number ", key);
}

absl::StatusOr<std::string> Checksum(const Metadata& metadata, const Tensor& tensor) {
  std::string facts;
  for (const char* key : {kNamespaceKey, kNameKey, kVersionKey, kExpiryKey}) {
    absl::StrAppend(&facts, Value(metadata, key), "\n");
  }
  absl::StrAppend(&facts, tensor.dtype, "\n", absl::StrJoin(tensor.shape, ","), "\n");
  absl::crc32c_t crc = absl::ComputeCrc32c(facts);
  RETURN_IF_ERROR(WriteElements(tensor, [&](std::string_view bytes) {
    crc = absl::ExtendCrc32c(crc, bytes);
    return absl::OkStatus();
  }));
  return absl::StrCat(absl::Hex(static_cast<uint32_t>(crc), absl::kZeroPad8));
}

// All but the tensor.
absl::StatusOr<SavedTensor> FromMetadata(const Metadata& metadata) {
  ASSIGN_OR_RETURN(const int64_t format, Number(metadata, kFormatKey));
  if (format != kFormat) {
    return BadFile("it is in format ", format, ", and this server reads format ", kFormat,
                   format > kFormat ? "; a newer tensiftd wrote it" : "");
  }
  SavedTensor saved{Value(metadata, kNamespaceKey), Value(metadata, kNameKey)};
  ASSIGN_OR_RETURN(saved.version, Number(metadata, kVersionKey));
  if (metadata.contains(kExpiryKey)) {
    ASSIGN_OR_RETURN(const int64_t expiry, Number(metadata, kExpiryKey));
    constexpr int64_t kLatest = floor<milliseconds>(system_clock::duration::max()).count();
    if (expiry < -kLatest || expiry > kLatest) return BadFile("it is damaged: expiry ", expiry);
    saved.expiry = system_clock::time_point(milliseconds(expiry));
  }
  return saved;
}

}  // namespace

std::string SavedFileName(std::string_view name_space, std::string_view name) {
  // No namespace has a slash, so no two tensors share this text.
  const std::string key = absl::StrCat(name_space, "/", name);
  std::array<uint8_t, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const uint8_t*>(key.data()), key.size(), digest.data());
  const std::string_view half(reinterpret_cast<const char*>(digest.data()), digest.size() / 2);
  return absl::StrCat(Slug(name_space), "-", Slug(name), "-", absl::BytesToHexString(half),
                      kSavedExtension);
}

absl::Status WriteSavedFile(const SavedTensor& saved, OutputFile& file) {
  Metadata metadata = {
      {kFormatKey, absl::StrCat(kFormat)},
      {kNamespaceKey, saved.name_space},
      {kNameKey, saved.name},
      {kVersionKey, absl::StrCat(saved.version)},
  };
  if (saved.expiry) {
    metadata[kExpiryKey] =
        absl::StrCat(duration_cast<milliseconds>(saved.expiry->time_since_epoch()).count());
  }
  ASSIGN_OR_RETURN(std::string checksum, Checksum(metadata, saved.tensor));
  metadata[kChecksumKey] = std::move(checksum);
  const std::string member = saved.name == kMetadataKey ? "tensor" : saved.name;
  return WriteSafetensors({{member, saved.tensor}}, std::move(metadata), file);
}

absl::StatusOr<SavedTensor> ReadSavedFile(const std::filesystem::path& path, Allocator& allocator) {
  ASSIGN_OR_RETURN(InputFile input, InputFile::Open(path));
  ASSIGN_OR_RETURN(const SafetensorsFile file, SafetensorsFile::Open(std::move(input)));
  const Metadata& metadata = file.metadata();
  ASSIGN_OR_RETURN(SavedTensor saved, FromMetadata(metadata));
  // A copy under another name would bring its tensor back after a delete.
  if (const std::string own = SavedFileName(saved.name_space, saved.name); path.filename() != own) {
    return BadFile("it is damaged or was renamed: the file of ", Quoted(saved.name), " is ", own);
  }
  if (const size_t count = file.names().size(); count != 1) {
    return BadFile("it is damaged: it holds ", count, " tensors, not one");
  }
  ASSIGN_OR_RETURN(saved.tensor, file.Read(0, allocator));
  ASSIGN_OR_RETURN(const std::string checksum, Checksum(metadata, saved.tensor));
  if (checksum != Value(metadata, kChecksumKey)) {
    return BadFile("it is damaged: its checksum is ", Quoted(checksum), ", and was saved as ",
                   Quoted(Value(metadata, kChecksumKey)));
  }
  return saved;
}

}  // namespace tensift
