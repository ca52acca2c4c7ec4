// Runs the operation suite's programs on the stream of the back end under test.
#include <cstring>
#include <utility>

#include "tests/kernels/backend.h"
#include "tests/server/ops/operation_test.h"
#include "tests/server/ops/without_store.h"

namespace tensift::ops {
namespace {

class JunkAllocator : public Allocator {
 public:
  absl::StatusOr<Buffer> Allocate(int64_t bytes) override {
    if (bytes > int64_t{1} << 30) return Error(kMemoryLimit, "too much for a test");
    ASSIGN_OR_RETURN(Buffer buffer, Heap().Allocate(bytes));
    std::memset(buffer.data(), 0xA5, bytes);
    return buffer;
  }
};

}  // namespace

void OperationTest::SetUp() {
  stream_ = NewTestStream();
  if (stream_ == nullptr) GTEST_SKIP() << "this machine has no such device";
}

absl::StatusOr<TensorMap> OperationTest::Execute(Program program) {
  JunkAllocator host;
  Context context(*stream_, host, stream_->device_memory() ? *stream_->device_memory() : host);
  return ops::Execute(std::move(program), context);
}

}  // namespace tensift::ops
