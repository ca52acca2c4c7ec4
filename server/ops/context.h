#pragma once

#include <cstdint>
#include <functional>
#include <utility>

#include "core/base/error.h"
#include "core/tensor/scalar.h"
#include "core/tensor/tensor.h"
#include "kernels/stream.h"

namespace tensift::ops {

// What an operation is lowered onto: a stream, and the memory that one request may use. Tensors are
// in the stream's memory unless a comment says that they are in the host's.
class Context {
 public:
  // Says whether a buffer whose one other handle is the store's may be overwritten.
  using Lender = std::function<absl::StatusOr<bool>(const Buffer&)>;

  // `device` hands out the stream's memory. It is `host` itself if the stream works in host memory.
  Context(kernels::Stream& stream, Allocator& host, Allocator& device)
      : stream_(stream), host_(host), device_(device) {}
  virtual ~Context() = default;

  Allocator& host() const { return host_; }

  absl::StatusOr<Tensor> Allocate(DType dtype, Shape shape);
  absl::StatusOr<Tensor> AllocateBits(Shape shape);

  // A 0-d tensor, by the rules of StoreScalar.
  absl::StatusOr<Tensor> Constant(const Scalar& scalar, DType dtype);

  // From host memory to the stream's, and back. A downloaded tensor must live until Wait returns.
  absl::StatusOr<Tensor> Upload(Tensor tensor);
  absl::StatusOr<Tensor> Download(Tensor tensor);

  // Does nothing for a primitive with no positions.
  absl::Status Launch(const kernels::Primitive& primitive);

  // Waits for a number that the stream has computed. A rehearsal, which computes nothing, returns
  // `guess`: give the one that needs the most memory and still lets the step succeed.
  virtual absl::StatusOr<int64_t> Read(const int64_t* number, int64_t guess);

  absl::Status Wait() { return stream_.Wait(); }
  absl::Status WaitMidway() { return stream_.WaitMidway(); }

  // The unpacked tensor `x` if nothing else can see its elements, or else a copy. It may be a
  // resident tensor, so call this after every check, and follow it with one Launch and no more.
  absl::StatusOr<Tensor> Writable(Tensor x);

  void set_lender(Lender lender) { lender_ = std::move(lender); }

 private:
  bool shares_host_memory() const { return &host_ == &device_; }

  kernels::Stream& stream_;
  Allocator& host_;
  Allocator& device_;
  Lender lender_;
};

// The number of elements that a primitive visits.
int64_t PositionCount(const kernels::Primitive& primitive);

}  // namespace tensift::ops
