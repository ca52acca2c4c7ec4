#include "client/cpp/transfer.h"

#include <algorithm>
#include <variant>

#include "client/cpp/bits.h"
#include "core/base/error.h"
#include "core/program/server_info.h"
#include "core/program/uses.h"

namespace tensift {
namespace {

absl::Status PrepareInput(Tensor& input, bool read) {
  RETURN_IF_ERROR(CheckShape(input.shape));
  if (!read) {
    input.buffer = {};
    return absl::OkStatus();
  }
  if (!input.has_elements()) {
    return Error(Reason::kInvalidTensor, Describe(input), " takes ", input.buffer_size(),
                 " bytes, but its buffer has ", input.buffer.size());
  }
  if (input.dtype == DType::kBool && !input.bit_packed) {
    ASSIGN_OR_RETURN(input, PackBools(input));
  }
  return absl::OkStatus();
}

// Whether the step's result can be large when nothing large was sent.
bool MakesElements(const Step& step) {
  return std::holds_alternative<op::Load>(step.operation) ||
         std::holds_alternative<op::Recall>(step.operation) ||
         std::holds_alternative<op::Full>(step.operation);
}

}  // namespace

absl::Status PrepareRequest(Program& program) {
  program.encoding = Encoding::kPackedBools;
  const auto reads = CountReads(program);
  for (auto& [name, input] : program.inputs) {
    const absl::Status prepared = PrepareInput(input, reads.contains(name));
    if (!prepared.ok()) return Within(absl::StrCat("input ", Quoted(name)), prepared);
  }
  return absl::OkStatus();
}

int64_t ElementBytes(const TensorMap& tensors) {
  int64_t bytes = 0;
  for (const auto& [name, tensor] : tensors)
    bytes += tensor.has_elements() ? tensor.byte_size() : 0;
  return bytes;
}

Route ChooseRoute(const Program& program) {
  // Half a message leaves room for the steps. Past it, chunks overlap the copies at either end.
  const int64_t sent = ElementBytes(program.inputs);
  if (sent > kMaxMessageBytes / 2) return Route::kBidi;
  if (std::ranges::all_of(OutputsOf(program), &Output::shape_only)) return Route::kUnary;
  // A wrong guess runs the program twice, which only a small one can afford.
  const bool small = sent <= kChunkBytes && std::ranges::none_of(program.steps, MakesElements);
  return small ? Route::kUnary : Route::kStream;
}

absl::Status AllocateOutputs(const Program& program, Reply& reply, Allocator& allocator) {
  for (const Output& output : OutputsOf(program)) {
    const auto found = reply.outputs.find(output.name);
    if (found == reply.outputs.end()) {
      return Error(Reason::kInternal, "the server's reply lacks the output ", Quoted(output.name));
    }
    Tensor& tensor = found->second;
    if (output.shape_only || reply.kept.contains(output.name) || tensor.has_elements()) continue;
    ASSIGN_OR_RETURN(tensor.buffer,
                     (tensor.bit_packed ? Heap() : allocator).Allocate(tensor.buffer_size()));
  }
  return absl::OkStatus();
}

absl::Status UnpackOutputs(Reply& reply, Allocator& allocator) {
  for (auto& [name, output] : reply.outputs) {
    if (output.bit_packed && output.buffer.size() > 0) {
      ASSIGN_OR_RETURN(output, UnpackBools(output, allocator));
    }
    output.bit_packed = false;
  }
  return absl::OkStatus();
}

}  // namespace tensift
