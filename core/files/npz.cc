#include "core/files/npz.h"

#include <fcntl.h>
#include <zip.h>

#include <algorithm>
#include <array>
#include <deque>
#include <optional>
#include <utility>

#include "absl/strings/strip.h"
#include "core/files/npy.h"
#include "core/files/zip_rewrite.h"

namespace tensift {
namespace {

// No deflate stream expands by more.
constexpr uint64_t kMaxDeflateRatio = 1032;
// That of np.savez_compressed.
constexpr uint32_t kDeflateLevel = 6;

constexpr std::string_view kMacFolder = "__MACOSX/";

// How an entry's comment starts if it names the member's dtype.
constexpr std::string_view kDTypeComment = "tensift.dtype=";

std::string ZipErrorText(int code) {
  zip_error_t error;
  zip_error_init_with_code(&error, code);
  std::string text = zip_error_strerror(&error);
  zip_error_fini(&error);
  return text;
}

// The size that an entry unpacks to, if the file can hold that much.
absl::StatusOr<int64_t> CheckedSize(zip_t* archive, int64_t entry, uint64_t file_size) {
  zip_stat_t facts;
  if (zip_stat_index(archive, entry, 0, &facts) != 0) return BadFile(zip_strerror(archive));
  if (facts.encryption_method != ZIP_EM_NONE) return BadFile("it is encrypted");
  if (facts.comp_method != ZIP_CM_STORE && facts.comp_method != ZIP_CM_DEFLATE) {
    return BadFile("it is compressed by ZIP method ", facts.comp_method,
                   "; NumPy only stores or deflates");
  }
  RETURN_IF_ERROR(CheckRoom("the member", facts.comp_size, file_size));
  if (facts.size > facts.comp_size * (facts.comp_method == ZIP_CM_STORE ? 1 : kMaxDeflateRatio)) {
    return BadFile("it is damaged: ", facts.comp_size, " bytes cannot unpack to ", facts.size);
  }
  return static_cast<int64_t>(facts.size);
}

bool IsCompressed(zip_t* archive, int64_t entry) {
  zip_stat_t facts;
  return zip_stat_index(archive, entry, 0, &facts) == 0 && facts.comp_method != ZIP_CM_STORE;
}

std::optional<DType> DTypeInComment(zip_t* archive, int64_t entry) {
  std::string_view comment =
      absl::NullSafeStringView(zip_file_get_comment(archive, entry, nullptr, 0));
  return absl::ConsumePrefix(&comment, kDTypeComment) ? ParseDType(comment) : std::nullopt;
}

// Replaces the entry `replaced`, or adds one. It takes over `source`.
absl::Status PutEntry(zip_t* archive, const std::string& name, zip_source_t* source,
                      std::optional<int64_t> replaced, bool compress,
                      std::string_view comment = "") {
  if (const bool is_reserved = name.starts_with(kMacFolder);
      is_reserved || name.find('\0') != std::string::npos) {
    zip_source_free(source);
    return BadFile("the name ", Quoted(name),
                   is_reserved ? " is in a folder that archivers reserve" : " has a NUL character");
  }
  int64_t entry = -1;
  if (!replaced) {
    entry = zip_file_add(archive, (name + ".npy").c_str(), source, ZIP_FL_ENC_UTF_8);
  } else if (zip_file_replace(archive, *replaced, source, 0) == 0) {
    entry = *replaced;
  }
  if (entry < 0) zip_source_free(source);
  if (entry < 0 ||
      zip_set_file_compression(archive, entry, compress ? ZIP_CM_DEFLATE : ZIP_CM_STORE,
                               compress ? kDeflateLevel : 0) != 0 ||
      (!comment.empty() &&
       zip_file_set_comment(archive, entry, comment.data(), comment.size(), 0) != 0)) {
    return BadFile("member ", Quoted(name), ": cannot add it: ", zip_strerror(archive));
  }
  return absl::OkStatus();
}

// `kept` holds bytes that the archive reads when it is closed.
absl::Status PutMember(zip_t* archive, const NamedTensor& member, std::optional<int64_t> replaced,
                       bool compress, std::deque<std::string>& kept) {
  const Tensor& tensor = member.tensor;
  std::string& head = kept.emplace_back(NpyPreamble(tensor));
  if (tensor.bit_packed) {
    RETURN_IF_ERROR(WriteElements(tensor, [&](std::string_view bytes) {
      head += bytes;
      return absl::OkStatus();
    }));
  }
  const std::array<zip_buffer_fragment_t, 2> fragments = {{
      {reinterpret_cast<uint8_t*>(head.data()), head.size()},
      {tensor.buffer.data<uint8_t>(),
       tensor.bit_packed ? 0 : static_cast<uint64_t>(tensor.byte_size())},
  }};
  zip_source_t* source = zip_source_buffer_fragment(archive, fragments.data(), fragments.size(), 0);
  return PutEntry(archive, member.name, source, replaced, compress);
}

// A member whose elements are had only as libzip reads it, which it does once and in order.
struct StreamedMember {
  // The commands and their results are those of zip_source_function(3).
  static zip_int64_t Callback(void* self, void* data, zip_uint64_t bytes, zip_source_cmd_t what) {
    auto& member = *static_cast<StreamedMember*>(self);
    switch (what) {
      case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_READABLE;
      case ZIP_SOURCE_STAT:
        static_cast<zip_stat_t*>(data)->size = member.size;
        static_cast<zip_stat_t*>(data)->valid |= ZIP_STAT_SIZE;
        return sizeof(zip_stat_t);
      case ZIP_SOURCE_READ:
        return member.Read(static_cast<char*>(data), static_cast<int64_t>(bytes));
      case ZIP_SOURCE_ERROR: {
        const zip_error_t error{.zip_err = ZIP_ER_INTERNAL};
        return zip_error_to_data(&error, data, bytes);
      }
      default:
        return 0;
    }
  }

  int64_t Read(char* out, int64_t most) {
    int64_t bytes = std::min(most, size - position);
    if (position < std::ssize(preamble)) {
      bytes = static_cast<int64_t>(preamble.copy(out, bytes, position));
    } else {
      failure.Update(elements(out, bytes));
    }
    position += bytes;
    return failure.ok() ? bytes : -1;
  }

  std::string preamble;
  ByteSource elements;
  absl::Status& failure;
  int64_t size = 0;
  int64_t position = 0;
};

}  // namespace

NpzFile::NpzFile(zip* archive, InputFile file)
    : archive_(archive, zip_discard), file_(std::move(file)) {}

absl::StatusOr<NpzFile> NpzFile::Open(InputFile file) {
  const int fd = fcntl(file.fd(), F_DUPFD_CLOEXEC, 0);
  int code = 0;
  zip_t* archive = zip_fdopen(fd, 0, &code);
  if (archive == nullptr) {
    close(fd);  // libzip takes it over only on success.
    return BadFile("the archive is truncated or damaged: ", ZipErrorText(code));
  }
  NpzFile npz(archive, std::move(file));
  for (int64_t entry = 0; entry < zip_get_num_entries(archive, 0); ++entry) {
    const char* text = zip_get_name(archive, entry, 0);
    if (text == nullptr) return BadFile("the archive is damaged: ", zip_strerror(archive));
    const std::string_view name = text;
    // Archivers add entries for folders, and the one of macOS for file attributes.
    if (name.ends_with('/') || name.starts_with(kMacFolder)) continue;
    npz.names_.emplace_back(absl::StripSuffix(name, ".npy"));
    npz.entries_.push_back(entry);
  }
  return npz;
}

bool NpzFile::IsArray(size_t index) const {
  return std::string_view(zip_get_name(archive_.get(), entries_[index], 0)).ends_with(".npy");
}

absl::StatusOr<Tensor> NpzFile::Read(size_t index, const ReadOptions& options) const {
  ASSIGN_OR_RETURN(int64_t left, CheckedSize(archive_.get(), entries_[index], file_.size()));
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> member(
      zip_fopen_index(archive_.get(), entries_[index], 0), zip_fclose);
  if (!member) return BadFile("it is damaged: ", zip_strerror(archive_.get()));

  const auto damage = [&] {
    const bool known = zip_error_code_zip(zip_file_get_error(member.get())) != ZIP_ER_OK;
    return BadFile("it is damaged: ",
                   known ? zip_file_strerror(member.get()) : "it is not of its listed size");
  };
  const auto read = [&](void* out, int64_t bytes) {
    left -= bytes;
    return zip_fread(member.get(), out, bytes) == bytes ? absl::OkStatus() : damage();
  };
  ReadOptions own = options;
  if (const auto named = DTypeInComment(archive_.get(), entries_[index])) own.raw_dtype = named;
  ASSIGN_OR_RETURN(Tensor tensor, ReadNpy(read, left, own));

  // libzip compares the CRC when a read meets the end.
  std::array<char, 4096> rest;
  while (left > 0) RETURN_IF_ERROR(read(rest.data(), std::min<int64_t>(left, rest.size())));
  if (zip_fread(member.get(), rest.data(), 1) != 0) return damage();
  return tensor;
}

absl::Status NpzFile::WriteWith(const NamedTensor& member, OutputFile& out) const {
  const auto is_compressed = [&](int64_t entry) { return IsCompressed(archive_.get(), entry); };
  std::optional<int64_t> replaced;
  if (const auto at = std::ranges::find(names_, member.name); at != names_.end()) {
    replaced = entries_[at - names_.begin()];
  }
  const bool compress =
      replaced ? is_compressed(*replaced) : std::ranges::any_of(entries_, is_compressed);
  std::deque<std::string> kept;
  const auto put = [&](zip_t* copy) { return PutMember(copy, member, replaced, compress, kept); };
  return RewriteZip(&file_, put, out);
}

absl::Status WriteNpz(absl::Span<const NamedTensor> tensors, OutputFile& file) {
  std::deque<std::string> kept;
  const auto add_all = [&](zip_t* archive) -> absl::Status {
    for (const NamedTensor& member : tensors) {
      RETURN_IF_ERROR(PutMember(archive, member, std::nullopt, /*compress=*/false, kept));
    }
    return absl::OkStatus();
  };
  return RewriteZip(nullptr, add_all, file);
}

absl::Status StreamNpz(absl::Span<const NamedTensor> headers, ByteSource elements,
                       OutputFile& file) {
  absl::Status failure;
  std::deque<StreamedMember> members;
  const auto add_all = [&](zip_t* archive) -> absl::Status {
    for (const auto& [name, tensor] : headers) {
      StreamedMember& member = members.emplace_back(NpyPreamble(tensor), elements, failure);
      member.size = std::ssize(member.preamble) + BytesInFile(tensor);
      RETURN_IF_ERROR(
          PutEntry(archive, name, zip_source_function(archive, StreamedMember::Callback, &member),
                   std::nullopt, /*compress=*/false,
                   IsNativeToNumpy(tensor.dtype) ? "" : absl::StrCat(kDTypeComment, tensor.dtype)));
    }
    return absl::OkStatus();
  };
  const absl::Status written = RewriteZip(nullptr, add_all, file);
  return failure.ok() ? written : failure;
}

}  // namespace tensift
