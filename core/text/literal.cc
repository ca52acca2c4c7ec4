#include "core/text/literal.h"

#include <utility>
#include <vector>

#include "core/base/error.h"
#include "core/text/number.h"
#include "core/text/scanner.h"

namespace tensift {
namespace {

// Appends the numbers of one value to `elements` and returns its shape. `depth` brackets are open.
absl::StatusOr<Shape> ParseNested(Scanner& scanner, int depth, std::vector<Scalar>& elements) {
  const size_t start = scanner.position();
  const bool tuple = scanner.Consume("(");
  if (!tuple && !scanner.Consume("[")) {
    ASSIGN_OR_RETURN(elements.emplace_back(), ParseNumber(scanner));
    return absl::StatusOr<Shape>(std::in_place);
  }
  if (depth == kMaxRank) {
    return scanner.ErrorAt(start, absl::StrCat("brackets nest more than ", kMaxRank, " deep"));
  }

  const std::string_view close = tuple ? ")" : "]";
  Shape first;
  int64_t count = 0;
  while (!scanner.Consume(close)) {
    const size_t item_start = scanner.position();
    ASSIGN_OR_RETURN(const Shape item, ParseNested(scanner, depth + 1, elements));
    if (++count == 1) first = item;
    if (item != first) {
      return scanner.ErrorAt(item_start,
                             absl::StrCat("the list is ragged: shape ", FormatShape(first),
                                          " is followed by shape ", FormatShape(item)));
    }
    if (scanner.Consume(",")) continue;
    if (!scanner.Consume(close)) return scanner.Expected(absl::StrCat("\",\" or ", Quoted(close)));
    if (tuple && count == 1) return first;  // Without a comma, parentheses only group.
    break;
  }
  return Concat({count}, first);
}

DType InferDType(const std::vector<Scalar>& elements) {
  DType dtype = elements.empty() ? DType::kFloat64 : DType::kBool;
  for (const Scalar& element : elements) dtype = Promote(dtype, DefaultDType(element));
  return dtype;
}

}  // namespace

absl::StatusOr<Tensor> TensorOf(const std::vector<Scalar>& elements, Shape shape,
                                std::optional<DType> dtype) {
  ASSIGN_OR_RETURN(Tensor tensor,
                   Tensor::Allocate(dtype ? *dtype : InferDType(elements), std::move(shape)));
  std::byte* out = tensor.buffer.data();
  for (const Scalar& element : elements) {
    RETURN_IF_ERROR(StoreScalar(element, tensor.dtype, out));
    out += Width(tensor.dtype);
  }
  return tensor;
}

absl::StatusOr<Literal> ParseLiteral(std::string_view text) {
  Scanner scanner(text);
  std::vector<Scalar> elements;
  ASSIGN_OR_RETURN(Shape shape, ParseNested(scanner, 0, elements));
  RETURN_IF_ERROR(scanner.ExpectEnd());
  if (shape.empty()) return elements.front();
  return TensorOf(elements, std::move(shape));
}

absl::StatusOr<Tensor> ParseTensor(std::string_view text, std::optional<DType> dtype) {
  Scanner scanner(text);
  std::vector<Scalar> elements;
  ASSIGN_OR_RETURN(Shape shape, ParseNested(scanner, 0, elements));
  RETURN_IF_ERROR(scanner.ExpectEnd());
  return TensorOf(elements, std::move(shape), dtype);
}

}  // namespace tensift
