#include "server/ops/append.h"

#include <utility>

#include "absl/strings/str_join.h"
#include "server/ops/dense.h"
#include "server/ops/elementwise.h"

namespace tensift::ops {
namespace {

absl::Status CheckRows(ShapeSpan rows, std::string_view name, ShapeSpan tensor) {
  if (!rows.empty() && !tensor.empty() && rows.subspan(1) == tensor.subspan(1)) {
    return absl::OkStatus();
  }
  const std::string shapes = absl::StrCat("rows of shape ", FormatShape(rows), " do not fit ",
                                          Quoted(name), ", of shape ", FormatShape(tensor));
  if (tensor.empty()) return Error(Reason::kShapeMismatch, shapes, ", which has no axis to extend");
  return Error(Reason::kShapeMismatch, shapes, "; they need the shape (N,",
               tensor.size() > 1 ? " " : "", absl::StrJoin(tensor.subspan(1), ", "), ")",
               rows == tensor.subspan(1) ? ", also for one row" : "");
}

absl::Status CopyInto(Context& context, const Tensor& tensor, int64_t first, const Tensor& from) {
  const Layout run = Layout::Contiguous(from.size());
  const int width = Width(tensor.dtype);
  return context.Launch(
      kernels::Copy{width, {from.buffer.data(), run}, tensor.buffer.data(first * width), run});
}

}  // namespace

absl::Status Grown::Finish(Context& context) const {
  return CopyInto(context, tensor, old_size(), rows);
}

absl::StatusOr<Grown> Append(Context& context, std::string_view name, const Tensor& old,
                             const Value& rows) {
  RETURN_IF_ERROR(CheckRows(rows.shape(), name, old.shape));
  Grown grown{old};
  grown.tensor.shape[0] += rows.shape()[0];
  RETURN_IF_ERROR(CheckShape(grown.tensor.shape));
  ASSIGN_OR_RETURN(grown.rows, DenseAs(context, rows, {old.dtype}));
  return grown;
}

absl::Status Rehouse(Context& context, const Tensor& old, int64_t bytes, Grown& grown) {
  ASSIGN_OR_RETURN(const Tensor room, context.Allocate({DType::kUInt8}, {bytes}));
  grown.tensor.buffer = room.buffer.Part(0, grown.tensor.byte_size());
  RETURN_IF_ERROR(CopyInto(context, grown.tensor, 0, old));
  return grown.Finish(context);
}

}  // namespace tensift::ops
