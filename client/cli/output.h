// Where -o puts a result. docs/cli.md has the rules for an archive that exists.
#pragma once

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "client/cli/file_name.h"
#include "tensor/tensor.h"

namespace tensift::cli {

// Refuses an output that cannot be written, whatever the operands are. Changes nothing.
absl::Status CheckOutput(const FileName& output);

// A file that a command has read.
struct FileOperand {
  FileName name;
  bool is_subject = false;  // Whether the result is a changed version of it.
};

// Returns `output`, with a member if it is an archive that exists. Refuses one of several members
// unless it is clear which is meant.
absl::StatusOr<FileName> ChooseOutputMember(FileName output, absl::Span<const FileOperand> read);

// Without a member, it replaces the whole file.
absl::Status WriteOutput(const FileName& output, const Tensor& result);

}  // namespace tensift::cli
