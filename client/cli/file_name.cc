#include "client/cli/file_name.h"

#include <filesystem>
#include <system_error>

#include "core/files/tensor_file.h"

namespace tensift::cli {
namespace {

// Why the text before a colon may be a file's path, from the weakest reason up.
enum class Evidence { kNone, kSomeFile, kExtension, kArchive, kTensorFile };

// `path` is the start of `text`.
Evidence EvidenceFor(std::string_view path, std::string_view text) {
  if (HasTensorExtension(path)) return Exists(path) ? Evidence::kTensorFile : Evidence::kExtension;
  if (StartsAsArchive(path)) return Evidence::kArchive;
  // No member can be read from this one, but it is the file to complain about.
  return Exists(path) && !HasTensorExtension(text) ? Evidence::kSomeFile : Evidence::kNone;
}

}  // namespace

FileName FileName::Parse(std::string_view text) {
  FileName best{std::string(text)};
  if (Exists(text)) return best;
  Evidence most = Evidence::kNone;
  for (size_t colon = text.find(':'); colon != text.npos; colon = text.find(':', colon + 1)) {
    if (const Evidence evidence = EvidenceFor(text.substr(0, colon), text); evidence > most) {
      most = evidence;
      best = {std::string(text.substr(0, colon)), std::string(text.substr(colon + 1))};
    }
  }
  return best;
}

bool Exists(std::string_view path) {
  std::error_code ignored;
  return std::filesystem::exists(path, ignored);
}

}  // namespace tensift::cli
