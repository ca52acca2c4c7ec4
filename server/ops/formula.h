#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/tensor/scalar.h"
#include "core/tensor/tensor.h"
#include "kernels/tape.h"
#include "server/ops/slicing.h"

namespace tensift::ops {

using kernels::kBit;
using kernels::Type;

// Elements that are described and not yet computed: a tape, with the buffers that it reads. Each
// Read has one axis for each of the formula's. A *view* is a formula of one Read and no more.
//
// Nothing here touches an element.
class Formula {
 public:
  // A view of all of it.
  explicit Formula(Tensor tensor);
  Formula(Type type, Buffer buffer, Layout layout);

  // 0-d, by the rules of StoreScalar.
  static absl::StatusOr<Formula> Of(const Scalar& scalar, Type type);

  // A formula that has a Ramp or a Search must be computed by the step that makes it, and under no
  // filter: selecting moves only Reads, and nothing here keeps a Search's elements alive.
  static Formula RampOver(Layout layout);

  // `action` on operands of one shape. What they have in common is computed once. The result may be
  // longer than a back end takes.
  static Formula Apply(kernels::Action action, Type type, absl::Span<const Formula> operands);

  const Shape& shape() const { return shape_; }
  int64_t size() const { return ElementCount(shape_); }
  Type type() const { return tape_.back().type; }
  const kernels::Tape& tape() const { return tape_; }

  // Whether a back end takes it.
  bool fits() const;
  int read_count() const;
  bool is_view() const { return tape_.size() == 1 && read_count() == 1; }
  bool is_constant() const {
    return tape_.size() == 1 && std::holds_alternative<kernels::Constant>(tape_[0].action);
  }
  bool is_plain() const { return is_view() || is_constant(); }

  // These two need a view.
  const Buffer& buffer() const { return buffers_[0]; }
  const Layout& layout() const { return std::get<kernels::Read>(tape_[0].action).layout; }
  // Whether it is a view of a whole buffer, in order.
  bool is_dense() const;
  // Needs is_dense().
  Tensor tensor() const { return {type().dtype, shape_, buffer(), type().is_bit}; }

  Formula Sliced(const Slicing& slicing) const;
  Formula Broadcast(ShapeSpan shape) const { return Sliced(Slicing::Broadcast(shape_, shape)); }
  // The reverse: each axis along which no Read moves has size one.
  Formula Unbroadcast() const;
  // Nothing if some Read cannot take the shape where it lies.
  std::optional<Formula> Reshaped(const Shape& shape) const;

  // Each Read, as a view.
  std::vector<Formula> Reads() const;
  // The same tape over as many other views, of the same types and of one shape.
  Formula WithReads(const Shape& shape, absl::Span<const Formula> views) const;

  // One for each instruction, and empty unless that reads.
  absl::Span<const Buffer> buffers() const { return buffers_; }

 private:
  Formula() = default;

  // Returns the instruction's place.
  int Append(kernels::Instruction instruction, const Buffer& buffer);

  Shape shape_;
  kernels::Tape tape_;
  absl::InlinedVector<Buffer, 1> buffers_;
  // For a view of a packed tensor, that one's size. A shorter run of its bits may fill as many
  // words, but has spare bits that are not zero.
  int64_t all_bits_ = -1;
};

}  // namespace tensift::ops
