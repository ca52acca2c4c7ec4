#include "client/cpp/mask_check.h"

#include <string_view>
#include <variant>

#include "tensor/error.h"

namespace tensift {
namespace {

absl::Status NotAMask(std::string_view what) {
  return Error(Reason::kWrongDtype, "&, |, ^ and ~ work on masks, not on the bits of ", what,
               "; compare first, as in (x > 0) & (x < 5)");
}

bool MakesMask(const Operation& operation) {
  return std::holds_alternative<op::Compare>(operation) ||
         std::holds_alternative<op::Logical>(operation) ||
         std::holds_alternative<op::IsNan>(operation) ||
         std::holds_alternative<op::IsFinite>(operation);
}

}  // namespace

Expr CheckedMask(const Expr& operand) {
  if (const auto* call = operand.get_if<Expr::Call>(); call && !MakesMask(call->operation)) {
    // This changes no mask, and masked_fill takes no other dtype as its mask.
    return MaskedFill(operand, operand, true);
  }
  DType dtype = DType::kBool;
  if (const auto* scalar = operand.get_if<Scalar>()) dtype = DefaultDType(*scalar);
  if (const auto* tensor = operand.get_if<Tensor>()) dtype = tensor->dtype;
  return dtype == DType::kBool ? operand : Expr(NotAMask(Name(dtype)));
}

absl::Status ExplainMaskCheck(const Program& program, const absl::Status& refusal) {
  if (ReasonOf(refusal) != Reason::kWrongDtype) return refusal;
  for (size_t i = 0; i < program.steps.size(); ++i) {
    const auto* fill = std::get_if<op::MaskedFill>(&program.steps[i].operation);
    if (fill && fill->x == fill->mask && fill->value == Operand(Scalar(true)) &&
        refusal.message().starts_with(absl::StrCat("step ", i, " "))) {
      return NotAMask("numbers");
    }
  }
  return refusal;
}

}  // namespace tensift
