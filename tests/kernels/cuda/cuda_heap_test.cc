// The heap for cards without memory pools, on a card of 100 bytes.
#include "kernels/cuda/cuda_heap.h"

#include <utility>

#include "gtest/gtest.h"
#include "tests/ptx/card.h"

namespace tensift::kernels::cuda {
namespace {

class PlainHeap : public testing::Test {
 protected:
  PlainHeap() {
    for (cudaStream_t* stream : {&a_, &b_}) cudaStreamCreateWithFlags(stream, 0);
  }

  ~PlainHeap() override {
    for (cudaStream_t stream : {a_, b_}) cudaStreamSynchronize(stream);
    heap_.reset();
    EXPECT_EQ(card_.memory.used_bytes(), 0);
    for (cudaStream_t stream : {a_, b_}) cudaStreamDestroy(stream);
    cudaGetLastError();
  }

  cudaError_t AllocateAndFree(cudaStream_t stream, size_t bytes) {
    void* memory = nullptr;
    const cudaError_t error = heap_->Allocate(stream, bytes, &memory);
    return error != cudaSuccess ? error : heap_->Free(stream, memory);
  }

  ptx::Card card_{.has_memory_pools = false, .memory_bytes = 100};
  const ptx::UsingCard here_{card_};
  std::unique_ptr<CudaHeap> heap_ = NewPlainHeap();
  cudaStream_t a_;
  cudaStream_t b_;
};

TEST_F(PlainHeap, WhatAStreamFreesIsRoomForItsNextAllocation) {
  for (int i = 0; i < 3; ++i) EXPECT_EQ(AllocateAndFree(a_, 100), cudaSuccess);
}

TEST_F(PlainHeap, MemoryStaysWhileAnotherStreamMayStillUseIt) {
  ASSERT_EQ(AllocateAndFree(a_, 60), cudaSuccess);
  EXPECT_EQ(AllocateAndFree(b_, 60), cudaErrorMemoryAllocation);
  cudaStreamSynchronize(a_);
  EXPECT_EQ(AllocateAndFree(b_, 60), cudaSuccess);
}

TEST_F(PlainHeap, AThreadThatWaitsHoldsBackNobodyElsesMemory) {
  void* small = nullptr;
  ASSERT_EQ(heap_->Allocate(b_, 10, &small), cudaSuccess);
  ASSERT_EQ(AllocateAndFree(a_, 60), cudaSuccess);
  ASSERT_EQ(heap_->Free(b_, small), cudaSuccess);
  cudaStreamSynchronize(a_);
  bool asked = false;
  card_.while_waiting = [&] {
    if (!std::exchange(asked, true)) EXPECT_EQ(AllocateAndFree(a_, 60), cudaSuccess);
  };
  EXPECT_EQ(AllocateAndFree(b_, 10), cudaSuccess);
  EXPECT_TRUE(asked);
  card_.while_waiting = [] {};
}

}  // namespace
}  // namespace tensift::kernels::cuda
