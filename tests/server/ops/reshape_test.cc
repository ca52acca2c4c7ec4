#include "tests/server/ops/operation_test.h"

namespace tensift::ops {
namespace {

class ReshapeTest : public OperationTest {
 protected:
  using Bound = std::optional<int64_t>;

  Result Like(const Shape& x, const Shape& like, Bound lb = {}, Bound le = {}, Bound rb = {},
              Bound re = {}) {
    return Run(op::ReshapeLike{In(Range(x)), {In(Range(like, kFloat32)).name}, lb, le, rb, re});
  }
  Result Reshape(const Shape& x, const Shape& shape) {
    return Run(op::Reshape{In(Range(x)), shape});
  }
};

TEST_F(ReshapeTest, TakesARangeOfAnotherShape) {
  EXPECT_THAT(Like({2, 3}, {3, 2}), Is(Range({3, 2})));
  EXPECT_THAT(Like({30, 7}, {15, 2, 4}, 0, 1, 0, 2), Is(Range({15, 2, 7})));
  EXPECT_THAT(Like({3, 5}, {1, 15, 4}, 0, {}, 1, -1), Is(Range({15})));
  EXPECT_THAT(Like({30, 12}, {4, 2, 2, 3}, -1, {}, 1), Is(Range({30, 2, 2, 3})));
  EXPECT_THAT(Like({1, 1, 7, 3, 1, 1}, {81, 1, 1, 21}, 1, -1, 1), Is(Range({1, 1, 1, 21, 1})));
  EXPECT_THAT(Like({}, {1, 1}), Is(Range({1, 1})));
  EXPECT_THAT(Like({1}, {}), Is(Range({})));
  EXPECT_THAT(Like({0, 3}, {5, 0}), Is(Range({5, 0})));
}

TEST_F(ReshapeTest, RefusesWhatDoesNotFit) {
  EXPECT_THAT(Like({6}, {4, 2}),
              IsRefused(kShapeMismatch, "x shape (6,) has 6 elements, but like shape (4, 2)"));
  EXPECT_THAT(Like({6}, {3, 2}, 0, 2), IsRefused(kInvalidAxis, "lhs_end is 2, but x has rank 1"));
  EXPECT_THAT(Like({6}, {3, 2}, {}, {}, 2, 1), IsRefused(kInvalidAxis, "comes after rhs_end"));
}

TEST_F(ReshapeTest, WorksOutOneSize) {
  EXPECT_THAT(Reshape({6}, {-1, 2}), Is(Range({3, 2})));
  EXPECT_THAT(Reshape({0}, {-1, 2}), Is(Range({0, 2})));
  EXPECT_THAT(Reshape({0}, {-1, 0}), IsRefused(kShapeMismatch, "(-1, 0)"));
  EXPECT_THAT(Reshape({6}, {-1, 4}), IsRefused(kShapeMismatch, "has 6 elements"));
  EXPECT_THAT(Reshape({6}, {-1, -1}), IsRefused(kInvalidValue, "more than one -1"));
}

}  // namespace
}  // namespace tensift::ops
