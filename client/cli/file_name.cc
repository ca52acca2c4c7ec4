#include "client/cli/file_name.h"

#include <filesystem>
#include <system_error>

#include "tensor/files/tensor_file.h"

namespace tensift::cli {
namespace {

// How likely it is that `text` means the file `path`, which is its start. Zero if it does not.
int LikelihoodOf(std::string_view path, std::string_view text) {
  if (HasTensorExtension(path)) return Exists(path) ? 4 : 2;
  if (StartsAsArchive(path)) return 3;
  // No member can be read from this one, but it is the file to complain about.
  return Exists(path) && !HasTensorExtension(text) ? 1 : 0;
}

}  // namespace

FileName FileName::Parse(std::string_view text) {
  FileName best{std::string(text)};
  if (Exists(text)) return best;
  int most = 0;
  for (size_t colon = text.find(':'); colon != text.npos; colon = text.find(':', colon + 1)) {
    if (const int likelihood = LikelihoodOf(text.substr(0, colon), text); likelihood > most) {
      most = likelihood;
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
