#include "tests/kernels/kernel_test.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "tests/kernels/backend.h"

namespace tensift::kernels {
namespace {

Buffer Guarded(int64_t bytes, bool at_end) {
  const int64_t page = sysconf(_SC_PAGESIZE);
  const int64_t usable = CeilDiv(bytes, page) * page;
  const int64_t mapped = usable + 2 * page;
  void* pages = mmap(nullptr, mapped, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) std::abort();
  std::byte* start = static_cast<std::byte*>(pages) + page;
  mprotect(start, usable, PROT_READ | PROT_WRITE);
  const std::shared_ptr<void> owner(pages, [=](void* first) { munmap(first, mapped); });
  return {owner, at_end ? start + usable - bytes : start, bytes};
}

}  // namespace

void KernelTest::SetUp() {
  stream_ = NewTestStream();
  if (!stream_) GTEST_SKIP() << "this machine has no such device";
}

void* KernelTest::Put(const void* data, int64_t bytes, int width) {
  Allocator* memory = stream_->device_memory();
  const int64_t skew = memory ? width * random_.Below(4) : 0;
  next_.push_back(memory ? memory->Allocate(skew + bytes).value()
                         : Guarded(bytes, random_.Below(4) != 0));
  void* device = next_.back().data(skew);
  if (bytes > 0) stream_->Upload(data, device, bytes);
  return device;
}

Tape KernelTest::PutInputs(const TestTape& test) {
  Tape tape = test.tape();
  for (auto [place, input] : test.inputs()) {
    auto& [action, type, operands] = tape[place];
    if (auto* search = std::get_if<Search>(&action)) {
      search->sorted = Put(input, Width(tape[operands[0]].type.dtype));
    } else if (type.is_bit) {
      // A Read may name only some of a word's bits, and the others must not reach the result.
      input.resize(CeilDiv(std::ssize(input), kWordBits) * kWordBits, 1);
      std::get<Read>(action).data = Put(Words(input));
    } else {
      std::get<Read>(action).data = Put(input, Width(type.dtype));
    }
  }
  return tape;
}

Bytes KernelTest::Launch(const Primitive& primitive, const void* result, int64_t bytes) {
  Allocator* memory = stream_->device_memory();
  next_.push_back((memory ? *memory : Heap()).Allocate(stream_->ScratchBytes(primitive)).value());
  stream_->Launch(primitive, next_.back().data());
  launched_ = std::exchange(next_, {});
  return Fetch(result, bytes);
}

Bytes KernelTest::Fetch(const void* device, int64_t bytes) {
  Bytes host(bytes);
  if (bytes > 0) stream_->Download(device, host.data(), bytes);
  EXPECT_EQ(stream_->Wait(), absl::OkStatus());
  return host;
}

testing::AssertionResult KernelTest::SameBytes(const Bytes& actual, const void* expected) {
  if (actual.empty() || std::memcmp(actual.data(), expected, actual.size()) == 0) {
    return testing::AssertionSuccess();
  }
  const auto [got, wanted] =
      std::mismatch(actual.begin(), actual.end(), static_cast<const uint8_t*>(expected));
  return testing::AssertionFailure() << "byte " << got - actual.begin() << " of " << actual.size()
                                     << " is " << +*got << ", not " << +*wanted;
}

}  // namespace tensift::kernels
