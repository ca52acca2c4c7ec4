#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "client/cli/file_name.h"
#include "core/language/parse.h"
#include "core/program/program.h"
#include "core/text/scanner.h"

namespace tensift::cli {

// Turns the words of a command line into expressions. A file that is named twice is read once.
class Operands {
 public:
  // `raw_dtype` is the dtype of the files that do not name their own.
  explicit Operands(std::optional<DType> raw_dtype) : raw_dtype_(raw_dtype) {}

  // A file, a member of one, a literal, a resident tensor, or an expression over those.
  absl::StatusOr<Expr> Read(std::string_view text);

  absl::StatusOr<Index<Expr>> ReadIndex(std::string_view text);
  // Turns a program's text, which may name files, into steps.
  absl::StatusOr<Program> CompileText(Program program);

  bool HasReadFileOf(DType dtype) const;

  // The file that is all of `value`, if one is.
  std::optional<FileName> FileOf(const Expr& value) const;

 private:
  struct File {
    FileName name;
    Expr tensor;
  };

  // `text` is PATH or PATH:MEMBER.
  absl::StatusOr<Expr> ReadFile(std::string_view text);
  std::optional<Expr> ReadFileInExpression(Scanner& scanner);

  std::optional<DType> raw_dtype_;
  std::map<std::string, File, std::less<>> files_;  // By their spelling.
};

}  // namespace tensift::cli
