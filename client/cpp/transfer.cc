#include "client/cpp/transfer.h"

#include <algorithm>
#include <set>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/strings/match.h"
#include "client/cpp/bits.h"
#include "core/base/error.h"
#include "core/program/server_info.h"
#include "core/program/uses.h"

namespace tensift {
namespace {

absl::Status PrepareInput(Tensor& input, bool read, Lender* lender) {
  RETURN_IF_ERROR(CheckShape(input.shape));
  if (!read) {
    input.buffer = {};
    return absl::OkStatus();
  }
  if (!input.has_elements()) {
    return Error(Reason::kInvalidTensor, Describe(input), " takes ", input.buffer_size(),
                 " bytes, but its buffer has ", input.buffer.size());
  }
  if (input.dtype == DType::kBool && !input.bit_packed &&
      !(lender && lender->Holds(input.buffer))) {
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

bool MayUseResidents(const ProgramText& text) {
  return absl::StrContains(text.source, '@') ||
         std::ranges::any_of(text.parameters, [](const auto& parameter) {
           return std::holds_alternative<std::string>(parameter.second);
         });
}

bool WantsElements(const Program& program) {
  return program.text || !std::ranges::all_of(OutputsOf(program), &Output::shape_only);
}

}  // namespace

absl::Status PrepareRequest(Program& program, Lender* lender) {
  program.encoding = Encoding::kPackedBools;
  const auto reads = CountReads(program);
  for (auto& [name, input] : program.inputs) {
    const absl::Status prepared =
        PrepareInput(input, reads.contains(name) || (program.text && input.has_elements()), lender);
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

Route ChooseRoute(const Program& program, std::optional<int64_t> expected) {
  if (ElementBytes(program.inputs) > kChunkBytes) return Route::kBidi;
  // A wrong guess runs the program twice, so a first request takes no chances.
  const bool may_be_large =
      expected ? *expected > kChunkBytes
               : (WantsElements(program) && std::ranges::any_of(program.steps, MakesElements)) ||
                     (program.text && MayUseResidents(*program.text));
  return may_be_large ? Route::kStream : Route::kUnary;
}

std::optional<int64_t> RoomFor(const Program& program, std::optional<int64_t> expected) {
  constexpr int64_t kWorthLending = 256 * kKiB;
  const int64_t inputs = ElementBytes(program.inputs);
  if (inputs + expected.value_or(0) < kWorthLending) return std::nullopt;
  if (!WantsElements(program)) return 0;
  return (expected ? *expected + *expected / 4 : inputs) + kKiB;
}

absl::Status AllocateOutputs(const Program& program, Reply& reply, Allocator& allocator) {
  std::set<std::string_view> without_elements;
  const std::vector<Output> outputs = program.text ? program.outputs : OutputsOf(program);
  for (const Output& output : outputs) {
    if (!reply.outputs.contains(output.name)) {
      return Error(Reason::kInternal, "the server's reply lacks the output ", Quoted(output.name));
    }
    if (output.shape_only) without_elements.insert(output.name);
  }
  for (auto& [name, tensor] : reply.outputs) {
    if (without_elements.contains(name) || reply.kept.contains(name) || tensor.has_elements()) {
      continue;
    }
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
