// What the kernel suite's tests share. They reach the device only through a Stream, so every back
// end runs them unchanged, and each compares a primitive with a plain loop.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "gtest/gtest.h"
#include "kernels/stream.h"
#include "tests/kernels/cases.h"
#include "tests/kernels/tapes.h"

namespace tensift::kernels {

class KernelTest : public testing::Test {
 protected:
  void SetUp() override;

  // A copy on the device, aligned to `width` and seldom to more. In host memory it starts or ends
  // at a guard page. It serves the next Launch, and is freed by the one after.
  void* Put(const void* data, int64_t bytes, int width);
  void* Put(const Bytes& bytes, int width) { return Put(bytes.data(), std::ssize(bytes), width); }
  template <class T>
  T* Put(const std::vector<T>& values) {
    return static_cast<T*>(Put(values.data(), values.size() * sizeof(T), sizeof(T)));
  }
  Bits Put(const TestMask& mask) { return {Put(Words(mask.bits)), mask.layout}; }
  Mask PutCounted(const TestMask& mask) { return {Put(mask), Put(BlockCounts(mask.bits))}; }
  Source Put(const Operand& operand) { return {Put(operand.bytes, operand.width), operand.layout}; }

  // The tape, with its inputs on the device.
  Tape PutInputs(const TestTape& test);

  // Room for a result like `expected`, full of noise.
  template <class T>
  T* RoomFor(const std::vector<T>& expected, int width = sizeof(T)) {
    return static_cast<T*>(Put(random_.Noise(expected.size() * sizeof(T)), width));
  }

  // Launches `primitive` and fetches `bytes` of its `result`.
  Bytes Launch(const Primitive& primitive, const void* result, int64_t bytes);

  // Whether `primitive` leaves `expected` at `result`.
  template <class T>
  testing::AssertionResult Yields(const Primitive& primitive, const void* result,
                                  const std::vector<T>& expected) {
    return SameBytes(Launch(primitive, result, expected.size() * sizeof(T)), expected.data());
  }

  static testing::AssertionResult SameBytes(const Bytes& actual, const void* expected);

  Bytes Fetch(const void* device, int64_t bytes);

  Random random_;

 private:
  std::unique_ptr<Stream> stream_;
  std::vector<Buffer> next_;      // Buffers for the coming launch.
  std::vector<Buffer> launched_;  // Those of the last one.
};

}  // namespace tensift::kernels
