#include "kernels/cuda/tuning.h"

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/refusal.h"

namespace tensift::kernels::cuda {
namespace {

TEST(Tuning, WhatIsLeftOutKeepsItsDefault) {
  const Tuning tuning = Tuning::Parse(" spin_us = 0, threads=96,").value();
  EXPECT_THAT(tuning, testing::FieldsAre(96, Tuning().blocks, 0));
  EXPECT_EQ(Tuning::Parse("").value().threads, 256);
}

TEST(Tuning, AMistakeIsNamed) {
  const auto refused = [](const char* words) { return IsRefused(Reason::kInvalidValue, words); };
  EXPECT_THAT(Tuning::Parse("thread=64"), refused(R"(there is no setting "thread")"));
  EXPECT_THAT(Tuning::Parse("threads"), refused(R"(threads is "")"));
  EXPECT_THAT(Tuning::Parse("threads=1024"), refused("from 32 to 512"));
  EXPECT_THAT(Tuning::Parse("threads=100"), refused("a multiple of 32"));
  EXPECT_THAT(Tuning::Parse("blocks=0"), refused(R"(blocks is "0")"));
}

}  // namespace
}  // namespace tensift::kernels::cuda
