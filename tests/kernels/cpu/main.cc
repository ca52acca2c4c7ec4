// Runs each test once on every Highway target that both the build and this machine have.

#include <cstdint>
#include <iostream>
#include <vector>

#include "gtest/gtest.h"
#include "hwy/targets.h"
#include "kernels/cpu/cpu_stream.h"

namespace {

class EveryTarget : public testing::EmptyTestEventListener {
 public:
  EveryTarget() {
    for (int64_t left = hwy::SupportedTargets(); left != 0; left &= left - 1) {
      const int64_t target = left & -left;
      hwy::SetSupportedTargetsForTest(target);
      if (tensift::kernels::SimdTarget() == hwy::TargetName(target)) targets_.push_back(target);
    }
  }

  int count() const { return static_cast<int>(targets_.size()); }

  void OnTestIterationStart(const testing::UnitTest&, int iteration) override {
    hwy::SetSupportedTargetsForTest(targets_[iteration]);
    std::cout << "On " << tensift::kernels::SimdTarget() << '\n';
  }

 private:
  std::vector<int64_t> targets_;
};

}  // namespace

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  auto* targets = new EveryTarget;  // GoogleTest owns its listeners.
  if (targets->count() == 0) {
    std::cerr << "no Highway target of this build runs here\n";
    return 1;
  }
  GTEST_FLAG_SET(repeat, targets->count());
  testing::UnitTest::GetInstance()->listeners().Append(targets);
  return RUN_ALL_TESTS();
}
