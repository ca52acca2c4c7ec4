#include "client/cli/operands.h"

#include <algorithm>
#include <filesystem>
#include <functional>
#include <system_error>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "client/cpp/parse.h"
#include "tensor/error.h"
#include "tensor/files/files.h"
#include "tensor/files/tensor_file.h"

namespace tensift::cli {
namespace {

bool Exists(std::string_view path) {
  std::error_code ignored;
  return std::filesystem::exists(path, ignored);
}

// What stands before the colon of PATH:MEMBER, or all of `text`. Either part may hold colons.
std::string_view PathOf(std::string_view text) {
  if (Exists(text)) return text;
  for (size_t end = 0; end < text.size(); ++end) {
    if (text[end] == ':' && HasTensorExtension(text.substr(0, end))) return text.substr(0, end);
  }
  return text;
}

bool IsPathCharacter(char c) {
  return IsNameCharacter(c) || c == '.' || c == '/' || c == '-' || (c & 0x80) != 0;
}

// The length of the PATH or PATH:MEMBER that starts `text`, or zero. Inside an expression a path is
// known by its extension.
size_t LeadingFileLength(std::string_view text) {
  const auto run_from = [&](size_t start) -> size_t {
    return std::find_if_not(text.begin() + start, text.end(), IsPathCharacter) - text.begin();
  };
  for (size_t end = 1, longest = run_from(0); end <= longest; ++end) {
    const bool word_goes_on = end < longest && text[end] != '/' && text[end] != '-';
    if (word_goes_on || !HasTensorExtension(text.substr(0, end))) continue;
    const bool has_member = text.substr(end).starts_with(':') && run_from(end + 1) > end + 1;
    return has_member ? run_from(end + 1) : end;
  }
  return 0;
}

// Whether all of `text` names a file, whatever characters its path has.
bool IsFile(std::string_view text) {
  const std::string_view path = PathOf(text);
  if (!HasTensorExtension(path) || !Exists(path)) return false;
  // An expression may start with a member: `model.npz:weight > 0`.
  const std::string_view member = text.substr(path.size());
  return member.find_first_of("<>=&|^*+[,") == std::string_view::npos &&
         !absl::StrContains(member, " - ") && !absl::StrContains(member, " / ");
}

// For text that is no expression: whether the better complaint is about a file.
bool WasMeantAsFile(std::string_view text) {
  if (Exists(text)) return true;
  if (text.empty() || text.find_first_of("@[(<>=&|*,") != std::string_view::npos) return false;
  return HasTensorExtension(PathOf(text)) || !(absl::ascii_isdigit(text[0]) || text[0] == '-');
}

}  // namespace

absl::StatusOr<Expr> Operands::Read(std::string_view text) {
  if (!text.starts_with('@') && IsFile(text)) return ReadFile(text);
  absl::StatusOr<Expr> value =
      ParseExpression(text, std::bind_front(&Operands::ReadFileInExpression, this));
  const bool malformed = !value.ok() && ReasonOf(value.status()) == Reason::kInvalidValue;
  return malformed && WasMeantAsFile(text) ? ReadFile(text) : value;
}

absl::StatusOr<Index<Expr>> Operands::ReadIndex(std::string_view text) {
  if (!IsFile(text)) {
    absl::StatusOr<Index<Expr>> index =
        ParseIndex(text, std::bind_front(&Operands::ReadFileInExpression, this));
    if (index.ok() || !Exists(text)) return index;
  }
  ASSIGN_OR_RETURN(const Expr array, ReadFile(text));
  return Index<Expr>{array};
}

bool Operands::HasReadFileOf(DType dtype) const {
  return std::ranges::any_of(files_, [&](const auto& file) { return file.second.dtype == dtype; });
}

absl::StatusOr<Expr> Operands::ReadFile(std::string_view text) {
  if (const auto known = files_.find(text); known != files_.end()) return Expr(known->second);
  const std::string_view path = PathOf(text);
  std::optional<std::string> member;
  if (path.size() < text.size()) member = text.substr(path.size() + 1);
  ASSIGN_OR_RETURN(Tensor tensor, ReadTensor(path, member, {.raw_dtype = raw_dtype_}));
  return Expr(files_.emplace(text, std::move(tensor)).first->second);
}

std::optional<Expr> Operands::ReadFileInExpression(Scanner& scanner) {
  const std::string_view text = scanner.rest().substr(0, LeadingFileLength(scanner.rest()));
  if (text.empty()) return std::nullopt;
  scanner.Advance(text.size());
  const absl::StatusOr<Expr> file = ReadFile(text);
  return file.ok() ? *file : Expr(file.status());
}

}  // namespace tensift::cli
