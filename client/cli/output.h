// Where -o puts a result. docs/cli.md has the rules for an archive that exists.
#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "client/cli/file_name.h"
#include "core/tensor/tensor.h"

namespace tensift::cli {

bool HasArchiveExtension(const std::string& path);

// Refuses an output that cannot be written, whatever the operands are. Changes nothing.
absl::Status CheckOutput(const FileName& output);

// Returns `output`, with a member if it is an archive. Refuses one that exists unless it is clear
// which member is meant. `subject` is the file of which the result is a changed version, if any.
absl::StatusOr<FileName> ChooseOutputMember(FileName output,
                                            const std::optional<FileName>& subject);

// Without a member, it replaces the whole file.
absl::Status WriteOutput(const FileName& output, const Tensor& result);

// Writes the result if there is a file, and otherwise prints it.
absl::Status Show(const Tensor& result, const std::optional<FileName>& file);

}  // namespace tensift::cli
