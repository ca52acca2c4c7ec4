#include "server/ops/formula.h"

#include <algorithm>
#include <utility>

#include "core/base/error.h"
#include "server/ops/axes.h"

namespace tensift::ops {
namespace {

using kernels::Instruction;
using kernels::Read;

bool IsRead(const Instruction& instruction) {
  return std::holds_alternative<Read>(instruction.action);
}

// That of a Read or a Ramp, and otherwise null.
auto* LayoutIn(auto& instruction) {
  if (auto* read = std::get_if<Read>(&instruction.action)) return &read->layout;
  auto* ramp = std::get_if<kernels::Ramp>(&instruction.action);
  return ramp ? &ramp->layout : nullptr;
}

// The same positions in `shape`, which is possible if that only splits the merged axes.
std::optional<Layout> Reshape(const Layout& layout, const Shape& shape) {
  Layout merged = layout.Merged();
  Layout reshaped{layout.offset};
  reshaped.axes.resize(shape.size());
  for (size_t i = shape.size(); i-- > 0;) {
    reshaped.axes[i] = {shape[i], 0};
    if (shape[i] <= 1 || layout.size() == 0) continue;
    Axis& rest = merged.axes.back();
    if (rest.size % shape[i] != 0) return std::nullopt;
    reshaped.axes[i].stride = rest.stride;
    rest = {rest.size / shape[i], rest.stride * shape[i]};
    if (rest.size == 1) merged.axes.pop_back();
  }
  return reshaped;
}

}  // namespace

Formula::Formula(Tensor tensor)
    : Formula({tensor.dtype, tensor.bit_packed}, std::move(tensor.buffer), LayoutOf(tensor.shape)) {
  all_bits_ = size();
}

Formula::Formula(Type type, Buffer buffer, Layout layout) : shape_(ShapeOf(layout)) {
  tape_.push_back({Read{buffer.data(), std::move(layout)}, type});
  buffers_.push_back(std::move(buffer));
}

absl::StatusOr<Formula> Formula::Of(const Scalar& scalar, Type type) {
  kernels::Constant constant;
  RETURN_IF_ERROR(StoreScalar(scalar, type.dtype, constant.bytes.data()));
  Formula formula;
  formula.Append({constant, type}, {});
  return formula;
}

Formula Formula::RampOver(Layout layout) {
  Formula formula;
  formula.shape_ = ShapeOf(layout);
  formula.Append({kernels::Ramp{std::move(layout)}, {DType::kInt64}}, {});
  return formula;
}

Formula Formula::Apply(kernels::Action action, Type type, absl::Span<const Formula> operands) {
  Formula result;
  result.shape_ = operands[0].shape_;
  Instruction last{std::move(action), type};
  for (const Formula& operand : operands) {
    absl::InlinedVector<int, kernels::kMaxInstructions> places;
    for (Instruction instruction : operand.tape_) {
      for (int& place : instruction.operands) place = places[place];
      places.push_back(result.Append(std::move(instruction), operand.buffers_[places.size()]));
    }
    last.operands.push_back(places.back());
  }
  result.Append(std::move(last), {});
  return result;
}

bool Formula::fits() const {
  return tape_.size() <= kernels::kMaxInstructions && read_count() <= kernels::kMaxReads;
}

int Formula::read_count() const { return static_cast<int>(std::ranges::count_if(tape_, IsRead)); }

bool Formula::is_dense() const {
  if (!is_view() || layout().offset != 0 || !layout().Merged().IsRun()) return false;
  return type().is_bit ? size() == all_bits_ : size() * Width(type().dtype) == buffer().size();
}

Formula Formula::Sliced(const Slicing& slicing) const {
  Formula sliced = *this;
  sliced.shape_ = slicing.shape();
  for (Instruction& instruction : sliced.tape_) {
    if (Layout* layout = LayoutIn(instruction)) *layout = slicing.Of(*layout);
  }
  return sliced;
}

Formula Formula::Unbroadcast() const {
  Slicing slicing = Slicing::All(shape_);
  for (size_t axis = 0; axis < shape_.size(); ++axis) {
    const auto moves = [axis](const Instruction& instruction) {
      const Layout* layout = LayoutIn(instruction);
      return layout != nullptr && layout->axes[axis].stride != 0;
    };
    if (shape_[axis] > 1 && std::ranges::none_of(tape_, moves)) slicing.axes[axis].size = 1;
  }
  return Sliced(slicing);
}

std::optional<Formula> Formula::Reshaped(const Shape& shape) const {
  Formula reshaped = *this;
  reshaped.shape_ = shape;
  for (Instruction& instruction : reshaped.tape_) {
    Layout* own = LayoutIn(instruction);
    if (own == nullptr) continue;
    std::optional<Layout> layout = Reshape(*own, shape);
    if (!layout) return std::nullopt;
    *own = *std::move(layout);
  }
  return reshaped;
}

std::vector<Formula> Formula::Reads() const {
  std::vector<Formula> views;
  for (size_t i = 0; i < tape_.size(); ++i) {
    const auto* read = std::get_if<Read>(&tape_[i].action);
    if (read != nullptr) views.emplace_back(tape_[i].type, buffers_[i], read->layout);
  }
  return views;
}

Formula Formula::WithReads(const Shape& shape, absl::Span<const Formula> views) const {
  Formula result = *this;
  result.shape_ = shape;
  result.all_bits_ = -1;
  const Formula* view = views.begin();
  for (size_t i = 0; i < tape_.size(); ++i) {
    if (!IsRead(tape_[i])) continue;
    result.tape_[i] = view->tape_[0];
    result.buffers_[i] = view++->buffer();
  }
  return result;
}

int Formula::Append(Instruction instruction, const Buffer& buffer) {
  for (int place = 0; place < std::ssize(tape_); ++place) {
    // A rehearsal's buffers have no addresses to tell them apart.
    if (tape_[place] == instruction && (!IsRead(instruction) || buffers_[place].Shares(buffer))) {
      return place;
    }
  }
  tape_.push_back(std::move(instruction));
  buffers_.push_back(buffer);
  return static_cast<int>(tape_.size()) - 1;
}

}  // namespace tensift::ops
