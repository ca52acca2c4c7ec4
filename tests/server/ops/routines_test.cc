// Each routine once, on every back end. tests/conformance compares them with NumPy at large.

#include "core/program/routines.h"

#include <set>
#include <string>
#include <utility>

#include "core/language/parse.h"
#include "core/program/program_builder.h"
#include "kernels/cpu/cpu_stream.h"
#include "tests/server/ops/operation_test.h"
#include "tests/server/ops/without_store.h"

namespace tensift::ops {
namespace {

// In these texts, `x` is [[3, 1, nan], [1, 5, 2]], and `n` is 0 to 9999.
constexpr std::pair<std::string_view, const char*> kCases[] = {
    {"sum(n[n % 2 == 0])", "24995000"},
    {"nansum(x, axis=0)", "[4., 6., 2.]"},
    {"prod(n[1:6]) + nanprod(x)", "150."},
    {"mean(n, where=n < 100) + nanmean(x[0])", "51.5"},
    {"var(n[:101]) + nanvar(x[0])", "851."},
    {"std(n[:2]) + nanstd(x[0])", "1.5"},
    {"min(n[n > 7]) + max(n) + nanmin(x) + nanmax(x)", "10013."},
    {"argmin(x, axis=1) + nanargmin(x, axis=1)", "[3, 0]"},
    {"argmax(n % 5000) + nanargmax(x)", "5003"},
    {"any(n > 9998) & all(x > 0, axis=1)", "[False, True]"},
    {"count_nonzero(x > 1, axis=0)", "[1, 1, 1]"},
    {"linalg.norm(n[3:5])", "5."},
    {"cumsum(n)[-1] + nancumsum(x, axis=1)[0]", "[49995003., 49995004., 49995004.]"},
    {"bincount(n % 3, n)", "[16668333., 16661667., 16665000.]"},
    {"histogram(n, 2, density=True)[0] > 0", "[True, True]"},
    {"histogram(x, [0, 2, 5])[0]", "[2, 3]"},
    {"histogram_bin_edges(n, 1)", "[0., 9999.]"},
    {"sort(x, axis=None, descending=True)[:5]", "[5., 3., 2., 1., 1.]"},
    {"argsort(x, axis=0)", "[[1, 0, 1], [0, 1, 0]]"},
    {"partition(-n, 2)[2] + argpartition(-n, 2)[2]", "0"},
    {"topk(n % 4000, 3)[1]", "[3999, 7999, 3998]"},
    {"topk(x, 1, largest=False)[0]", "[[1.], [1.]]"},
    {"median(n) + nanmedian(x, axis=1)", "[5001.5, 5001.5]"},
    {"quantile(n, [0, 0.5]) + nanquantile(x, 1)", "[5., 5004.5]"},
    {"percentile(n, 50, method='lower') + nanpercentile(x, 25)", "5000."},
    {"searchsorted(x[1], x, sorter=argsort(x[1]))", "[[2, 0, 3], [0, 2, 1]]"},
    {"unique(n % 3)", "[0, 1, 2]"},
    {"unique(x, True, True, True)[1]", "[1, 5, 0, 4, 2]"},
    {"unique(x, True, True, True)[2]", "[[2, 0, 4], [0, 3, 1]]"},
    {"unique(x, True, True, True)[3]", "[2, 1, 1, 1, 1]"},
    {"isin(x, n[:3])", "[[False, True, False], [True, False, True]]"},
    {"clip(nan_to_num(x), 1, 2)[0]", "[2., 1., 1.]"},
    {"real(round(x[1] * 0.26 + 1j, 1)) + imag(x[1] * 1j) * 0", "[0.3, 1.3, 0.5]"},
    {"isinf(1 / (x[1] - 1)) ^ signbit(x[1] - 3)", "[False, False, True]"},
    {"transpose(x)[0] + matrix_transpose(x)[0] + swapaxes(x, 0, 1)[0]", "[9., 3.]"},
    {"flip(squeeze(moveaxis(expand_dims(n[:2], 0), 0, 1)))", "[1, 0]"},
    {"concatenate([x[1], stack([n[1], n[2]])])", "[1., 5., 2., 1., 2.]"},
    {"take(n, [7, -1]) + take_along_axis(x, [[0], [1]], 1)", "[[10., 10002.], [12., 10004.]]"},
    {"view(x[1, 0], int64) >> 52", "1023"},
    {"full_like(x, 2)[0] + zeros_like(x)[0] + ones_like(x)[0] + empty_like(x)[0]", "[3., 3., 3.]"},
    {"n[n[2]:n[4]] ** n[2]", "[4, 9]"},
};

Program ProgramOf(std::string_view text) {
  const Expr x = Array("[[3, 1, nan], [1, 5, 2]]");
  const Expr n = ParseExpression("arange(10000)").value();
  ProgramBuilder builder;
  builder.Output(ParseExpression(text, [&](Scanner& scanner) -> std::optional<Expr> {
                   if (scanner.ConsumeWord("x")) return x;
                   return scanner.ConsumeWord("n") ? std::optional(n) : std::nullopt;
                 }).value());
  return builder.Build().value();
}

using RoutineTest = OperationTest;

TEST_F(RoutineTest, GivesNumPysAnswer) {
  std::set<std::string> called;
  for (const auto& [text, expected] : kCases) {
    const Program program = ProgramOf(text);
    for (const Step& step : program.steps) {
      if (const auto* call = std::get_if<op::Routine>(&step.operation))
        called.insert(call->function);
    }
    const absl::StatusOr<TensorMap> outputs = Execute(program);
    ASSERT_THAT(outputs, IsOk()) << text;
    EXPECT_THAT(Result(outputs->begin()->second), Is(expected)) << text;
  }
  EXPECT_EQ(called.size(), AllRoutines().size());
}

// Refuses one allocation, and grants those after it.
class Stingy : public Allocator {
 public:
  absl::StatusOr<Buffer> Allocate(int64_t bytes) override {
    if (granted_first-- == 0) return Error(kMemoryLimit, "not this one");
    return Heap().Allocate(bytes);
  }

  int granted_first = 0;
};

class Alone : public kernels::Threads {
  absl::Status ParallelFor(int64_t count, absl::FunctionRef<void(int64_t)> piece) override {
    for (int64_t i = 0; i < count; ++i) piece(i);
    return absl::OkStatus();
  }
};

// A term that holds a refusal has no context and no shape, so each use of one must look first.
TEST(Routines, PassOnARefusalWhereverItComes) {
  Alone threads;
  const std::unique_ptr<kernels::Stream> stream = kernels::NewCpuStream(threads);
  for (const auto& [text, expected] : kCases) {
    Stingy memory;
    for (int granted = 0;; ++granted) {
      memory.granted_first = granted;
      Context context(*stream, memory, memory);
      const absl::Status status = Execute(ProgramOf(text), context).status();
      if (memory.granted_first >= 0) break;
      EXPECT_THAT(status, IsRefused(kMemoryLimit, "not this one")) << text << ", after " << granted;
    }
  }
}

}  // namespace
}  // namespace tensift::ops
