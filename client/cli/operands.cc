#include "client/cli/operands.h"

#include <algorithm>
#include <functional>
#include <ranges>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "core/base/error.h"
#include "core/files/files.h"
#include "core/files/tensor_file.h"
#include "core/language/compile.h"
#include "core/program/name_hint.h"
#include "core/text/literal.h"

namespace tensift::cli {
namespace {

// Whether `path`, before a colon, is an archive that lacks an extension. A slice stays a slice.
bool IsBareArchive(std::string_view path) {
  return !ParseLiteral(path).ok() && StartsAsArchive(path);
}

bool IsPathCharacter(char c) {
  return IsNameCharacter(c) || c == '.' || c == '/' || c == '-' || (c & 0x80) != 0;
}

// The length of the PATH or PATH:MEMBER that starts `text`, or zero. Inside an expression a path is
// known by its extension, or by being an archive.
size_t LeadingFileLength(std::string_view text) {
  // A call takes the last part for a method, as in `x.npy.sum()`.
  const auto run_from = [&](size_t start) -> size_t {
    const size_t end =
        std::find_if_not(text.begin() + start, text.end(), IsPathCharacter) - text.begin();
    const size_t dot = text.rfind('.', end);
    return text.substr(end).starts_with('(') && dot != text.npos && dot >= start ? dot : end;
  };
  const auto has_member = [&](size_t end) {
    return text.substr(end).starts_with(':') && run_from(end + 1) > end + 1;
  };
  const size_t longest = run_from(0);
  for (size_t end = 1; end <= longest; ++end) {
    const bool word_goes_on = end < longest && text[end] != '/' && text[end] != '-' &&
                              end + TrailingAttribute(text.substr(0, longest)).size() != longest;
    if (word_goes_on || !HasTensorExtension(text.substr(0, end))) continue;
    return has_member(end) ? run_from(end + 1) : end;
  }
  return has_member(longest) && IsBareArchive(text.substr(0, longest)) ? run_from(longest + 1) : 0;
}

// Whether all of `text` names a file, whatever characters its path has.
bool IsFile(std::string_view text) {
  const std::string path = FileName::Parse(text).path;
  const bool has_member = path.size() < text.size();
  if (HasTensorExtension(path) ? !Exists(path) : !has_member || !IsBareArchive(path)) return false;
  // An expression may start with a member: `model.npz:weight > 0`.
  const std::string_view member = text.substr(path.size());
  return member.find_first_of("<>=&|^*%+[,") == std::string_view::npos &&
         !absl::StrContains(member, " - ") && !absl::StrContains(member, " / ");
}

// For text that is no expression: whether the better complaint is about a file.
bool WasMeantAsFile(std::string_view text) {
  if (Exists(text)) return true;
  if (text.empty() || text.find_first_of("@[(<>=&|*,") != std::string_view::npos) return false;
  const std::string path = FileName::Parse(text).path;
  return Exists(path) || HasTensorExtension(path) ||
         !(absl::ascii_isdigit(text[0]) || text[0] == '-');
}

// For text that is no expression, and may be the name of one resident tensor.
absl::Status WithQuotingHint(std::string_view text, const absl::Status& mistake) {
  if (ReasonOf(mistake) != Reason::kInvalidValue || text.size() < 2 || text[0] != '@' ||
      text.find_first_of("@\"'<>\n", 1) != text.npos) {
    return mistake;
  }
  return Error(Reason::kInvalidValue, mistake.message(),
               "; if that is all one name, quote it: '@\"", text.substr(1), "\"'");
}

}  // namespace

absl::StatusOr<Expr> Operands::Read(std::string_view text) {
  if (!text.starts_with('@') && IsFile(text)) return ReadFile(text);
  absl::StatusOr<Expr> value =
      ParseExpression(text, std::bind_front(&Operands::ReadFileInExpression, this));
  if (value.ok() || ReasonOf(value.status()) != Reason::kInvalidValue) return value;
  if (WasMeantAsFile(text)) return ReadFile(text);
  return WithQuotingHint(text, value.status());
}

absl::StatusOr<Index<Expr>> Operands::ReadIndex(std::string_view text) {
  if (!IsFile(text)) {
    absl::StatusOr<Index<Expr>> index =
        ParseIndex(text, std::bind_front(&Operands::ReadFileInExpression, this));
    if (index.ok()) return index;
    if (!Exists(text)) return WithQuotingHint(text, index.status());
  }
  ASSIGN_OR_RETURN(const Expr array, ReadFile(text));
  return Index<Expr>{array};
}

absl::StatusOr<Program> Operands::CompileText(Program program) {
  // The server has limits of its own, which may be higher than the default ones.
  constexpr int64_t kAnyCount = kMaxTextBytes;
  absl::StatusOr<Program> compiled =
      Compile(std::move(program), {.max_steps = kAnyCount, .max_operands = kAnyCount},
              std::bind_front(&Operands::ReadFileInExpression, this));
  if (compiled.ok() || ReasonOf(compiled.status()) != Reason::kInvalidProgram) return compiled;
  // A malformed text has the exit code of any malformed operand.
  return Error(Reason::kInvalidValue, compiled.status().message());
}

bool Operands::HasReadFileOf(DType dtype) const {
  return std::ranges::any_of(files_ | std::views::values, [&](const File& file) {
    return file.tensor.get_if<Tensor>()->dtype == dtype;
  });
}

std::optional<FileName> Operands::FileOf(const Expr& value) const {
  for (const File& file : files_ | std::views::values) {
    if (file.tensor.identity() == value.identity()) return file.name;
  }
  return std::nullopt;
}

absl::StatusOr<Expr> Operands::ReadFile(std::string_view text) {
  if (const auto known = files_.find(text); known != files_.end()) return known->second.tensor;
  const FileName name = FileName::Parse(text);
  ASSIGN_OR_RETURN(Tensor tensor, ReadTensor(name.path, name.member, {.raw_dtype = raw_dtype_}));
  return files_.emplace(text, File{name, std::move(tensor)}).first->second.tensor;
}

std::optional<Expr> Operands::ReadFileInExpression(Scanner& scanner) {
  const std::string_view text = scanner.rest().substr(0, LeadingFileLength(scanner.rest()));
  if (text.empty()) return std::nullopt;
  scanner.Advance(text.size());
  const absl::StatusOr<Expr> file = ReadFile(text);
  return file.ok() ? *file : Expr(file.status());
}

}  // namespace tensift::cli
