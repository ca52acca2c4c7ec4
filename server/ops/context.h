#pragma once

#include <cstdint>
#include <utility>

#include "core/base/error.h"
#include "core/tensor/tensor.h"
#include "kernels/stream.h"

namespace tensift::ops {

// What depends on a number that is read from the stream.
enum class Decides {
  kCourse,    // Whether the step fails, or how it goes on; but no value's shape.
  kPlace,     // Where in a tensor something lies.
  kShape,     // A shape, which the guess bounds.
  kAnyShape,  // A shape that may cost more than the guess.
};

// What an operation is lowered onto: a stream, and the memory that one request may use. Tensors are
// in the stream's memory unless a comment says that they are in the host's.
class Context {
 public:
  // `device` hands out the stream's memory. It is `host` itself if the stream works in host memory.
  Context(kernels::Stream& stream, Allocator& host, Allocator& device)
      : stream_(stream), host_(host), device_(device) {}
  virtual ~Context() = default;

  Allocator& host() const { return host_; }
  bool shares_host_memory() const { return &host_ == &device_; }

  // About how many bytes the primitives so far touch.
  double work_bytes() const { return work_bytes_; }

  absl::StatusOr<Tensor> Allocate(kernels::Type type, Shape shape);

  // A tensor of the few elements at `elements`.
  absl::StatusOr<Tensor> Constant(DType dtype, const void* elements, Shape shape = {});

  // From host memory to the stream's, and back. A downloaded tensor must live until Wait returns.
  absl::StatusOr<Tensor> Upload(Tensor tensor);
  absl::StatusOr<Tensor> Download(Tensor tensor);
  void Download(const Tensor& tensor, const Buffer& host);

  // Does nothing for a primitive with no positions.
  absl::Status Launch(const kernels::Primitive& primitive);

  // The first half of that, which alone can be refused: counts the work, and returns the scratch.
  absl::StatusOr<Buffer> Prepare(const kernels::Primitive& primitive);
  void Launch(const kernels::Launchable& ready) { stream_.Launch(ready.primitive, ready.scratch); }

  // Waits for a number that the stream has computed. A rehearsal, which computes nothing, returns
  // `guess`: give the one that needs the most memory and still lets the step succeed.
  virtual absl::StatusOr<int64_t> Read(const int64_t* number, int64_t guess, Decides decides);

  absl::Status Wait() { return stream_.Wait(); }

 private:
  kernels::Stream& stream_;
  Allocator& host_;
  Allocator& device_;
  double work_bytes_ = 0;
};

// The number of positions that a primitive visits, and about how many bytes it touches at each.
struct Cost {
  double bytes() const { return static_cast<double>(positions) * bytes_each; }

  int64_t positions;
  double bytes_each;
};

Cost CostOf(const kernels::Primitive& primitive);

}  // namespace tensift::ops
