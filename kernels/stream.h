#pragma once

#include <cstdint>
#include <functional>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "core/tensor/buffer.h"
#include "kernels/primitives.h"

namespace tensift::kernels {

struct Launchable {
  Primitive primitive;
  void* scratch;
};

// An ordered queue of work on one device, driven by one thread at a time.
//
// Work may run at any time up to the next Wait. The first failure sticks: later work is skipped,
// and Wait reports it.
class Stream {
 public:
  virtual ~Stream() = default;

  // Where the primitives' buffers must come from, or null if host memory will do. A buffer may be
  // dropped while work queued here still uses it, and from any thread; another stream of the device
  // may use it after a Wait on this one.
  virtual Allocator* device_memory() = 0;

  // Copies `bytes`, at least one, to the device. `host` may be reused as soon as this returns.
  virtual void Upload(const void* host, void* device, int64_t bytes) = 0;

  // Copies `bytes`, at least one, from the device. `host` must live until the next wait is over.
  virtual void Download(const void* device, void* host, int64_t bytes) = 0;

  // The size of the `scratch` that Launch needs for `primitive`.
  virtual int64_t ScratchBytes(const Primitive& primitive) = 0;

  virtual void Launch(const Primitive& primitive, void* scratch) = 0;

  // Launches work that must not be left half done, such as the writes to resident tensors. Should
  // one fail after another has begun, the device is lost.
  virtual void LaunchTogether(absl::Span<const Launchable> all) {
    for (const Launchable& one : all) Launch(one.primitive, one.scratch);
  }

  // Gives the stream a way to ask whether its work is still wanted, or takes it away. A back end
  // whose kernels cannot be stopped asks between the parts of long work; a refusal is its failure.
  virtual void set_still_wanted(const std::function<absl::Status()>& /*still_wanted*/) {}

  // Blocks until all queued work is over, then returns and clears the failure, if any.
  virtual absl::Status Wait() = 0;

  // The same, in the middle of a piece of work, which must still end with a Wait. Until then no
  // other stream may use this one's new buffers, which keeps them quick to free.
  virtual absl::Status WaitMidway() { return Wait(); }
};

}  // namespace tensift::kernels
