// The resident tensors that a text uses, each as its statements so far have left it. However often
// it writes one, the program does so once, at its end.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "core/language/object.h"
#include "core/program/program_builder.h"

namespace tensift::language {

class Residents {
 public:
  explicit Residents(const ProgramText& text) : text_(text) {}

  // The same array for every spelling of the name, until Replace.
  ArrayPtr Find(std::string_view name);

  // These three are refused unless the text may write. `place` is that of the statement.
  // Gives an array another value, which is a write if it is a resident tensor.
  absl::Status Change(Array& array, Expr value, TextPlace place);
  // Variables that hold the old tensor keep it.
  absl::Status Replace(std::string_view name, Expr value, TextPlace place);
  absl::Status Append(Array& resident, const Object& rows, TextPlace place);

  bool any_is_written() const;

  // Adds the stores and the appends.
  absl::Status Write(ProgramBuilder& builder) const;

 private:
  struct Entry {
    Expr stored;
    ArrayPtr array;
    TextPlace written = {};         // The last write, if there is one.
    std::optional<Expr> rows = {};  // What it gained, if that is the only change.
  };

  const ProgramText& text_;
  std::map<std::string, Entry, std::less<>> entries_;
};

}  // namespace tensift::language
