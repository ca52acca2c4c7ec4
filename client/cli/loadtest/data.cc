#include "client/cli/loadtest/data.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <random>
#include <utility>

#include "client/cli/loadtest/plan.h"
#include "client/cli/usage_error.h"
#include "core/tensor/cast.h"

namespace tensift::loadtest {
namespace {

using Random = std::mt19937_64;

// From 0 up to 1. The standard's distributions differ between libraries.
double Uniform(Random& random) { return static_cast<double>(random() >> 11) * 0x1p-53; }

// Floats lie between -1 and 1, but for about one in a hundred, which gives isnan something to find.
double RandomFloat(Random& random) {
  using Limits = std::numeric_limits<double>;
  constexpr std::array kOdd = {0.0, Limits::infinity(), -Limits::infinity(), Limits::quiet_NaN()};
  const double number = Uniform(random);
  return number < 0.01 ? kOdd[random() % kOdd.size()] : (number - 0.505) / 0.495;
}

absl::StatusOr<Tensor> RandomTensor(DType dtype, Shape shape, Random& random) {
  ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(dtype, std::move(shape)));
  VisitDType(dtype, [&]<class T>(T) {
    for (T& element : tensor.elements<T>()) {
      if constexpr (std::is_same_v<T, Bool>) {
        element.byte = random() & 1;
      } else if constexpr (std::is_integral_v<T>) {
        element = static_cast<T>(random());
      } else {
        element =
            Narrow<T>(Complex<double>{RandomFloat(random), kIsComplex<T> ? Uniform(random) : 0});
      }
    }
  });
  return tensor;
}

// Cuts the mask into runs of one length, and picks exactly the density's share of them.
absl::StatusOr<Tensor> RandomMask(const Settings& settings, const Shape& shape, Random& random) {
  ASSIGN_OR_RETURN(
      Tensor mask,
      Tensor::Allocate(DType::kBool, settings.pattern == Pattern::kRows ? Shape{shape[0]} : shape));
  const int64_t size = mask.size();
  const int64_t run =
      settings.pattern == Pattern::kRuns ? std::clamp<int64_t>(size / 100, 1, 1000) : 1;
  int64_t left = CeilDiv(size, run);
  int64_t wanted = std::llround(settings.density.value_or(0.5) * left);
  for (int64_t start = 0; start < size; start += run, --left) {
    const bool picked = Uniform(random) * left < wanted;
    wanted -= picked;
    std::fill_n(mask.buffer.data<uint8_t>(start), std::min(run, size - start), picked);
  }
  return mask;
}

absl::StatusOr<Tensor> RandomRows(int64_t count, int64_t limit, Random& random) {
  ASSIGN_OR_RETURN(Tensor rows, Tensor::Allocate(DType::kInt64, {count}));
  for (int64_t& row : rows.elements<int64_t>()) row = random() % limit;
  return rows;
}

// A file may hold any non-zero byte for true, and a reply holds 1.
Tensor WithPlainBools(Tensor tensor) {
  if (tensor.dtype != DType::kBool) return tensor;
  for (uint8_t& byte : tensor.elements<uint8_t>()) byte = byte != 0;
  return tensor;
}

absl::Status CheckGiven(const Settings& settings, const GivenData& given) {
  if (!given.x) return absl::OkStatus();
  if (settings.shape) return cli::UsageError("--shape cannot change the shape of X");
  if (given.dtype && given.dtype != given.x->dtype) {
    return cli::UsageError("X is ", given.x->dtype, ", and --dtype ", *given.dtype,
                           " does not convert it; `tensift cast` does");
  }
  if (!given.mask) return absl::OkStatus();
  if (settings.density || settings.pattern) {
    return cli::UsageError("--density and --pattern cannot change MASK");
  }
  if (given.mask->dtype != DType::kBool) {
    return Error(Reason::kWrongDtype, "MASK must be bool, not ", given.mask->dtype);
  }
  const ShapeSpan first_axes = ShapeSpan(given.x->shape).subspan(0, given.mask->rank());
  if (given.mask->rank() > 0 && first_axes == ShapeSpan(given.mask->shape)) return absl::OkStatus();
  return Error(Reason::kShapeMismatch, "MASK has shape ", FormatShape(given.mask->shape),
               ", which is neither X's shape ", FormatShape(given.x->shape), " nor its start");
}

absl::Status CheckSize(const Settings& settings, const Tensor& x) {
  RETURN_IF_ERROR(CheckShape(x.shape));
  if (x.rank() == 0 || x.size() == 0) {
    return Error(Reason::kInvalidValue, "a load test needs an axis and an element, and shape ",
                 FormatShape(x.shape), " lacks one");
  }
  // For each element: itself, the mask's, and one of a value; then indices and right answers.
  double bytes = 2 * Width(x.dtype) + 1;
  for (const auto& [op, weight, text] : settings.mix) {
    if (op == Op::kGet || op == Op::kSet) bytes += 8.0 * x.shape[0] / x.size();
    if (!settings.verify) continue;
    bytes += op == Op::kNonzero ? 8 * x.rank() : op == Op::kCast ? 8 : Width(x.dtype);
  }
  return CheckFitsHere(absl::StrCat("a test of ", Describe(x)), bytes * x.size());
}

}  // namespace

absl::StatusOr<Data> MakeData(const Settings& settings, const GivenData& given) {
  RETURN_IF_ERROR(CheckGiven(settings, given));
  Data data;
  data.x =
      given.x ? WithPlainBools(*given.x)
              : Tensor{given.dtype.value_or(DType::kFloat32), settings.shape.value_or(Shape{1024})};
  RETURN_IF_ERROR(CheckSize(settings, data.x));
  const DType dtype = data.x.dtype;
  const Shape shape = data.x.shape;
  const auto uses = [&](Op op) { return std::ranges::count(settings.mix, op, &Share::op) > 0; };
  const auto axes_from = [&](int axis) { return ShapeSpan(shape).subspan(axis); };

  Random random(settings.seed);
  if (!given.x) {
    ASSIGN_OR_RETURN(data.x, RandomTensor(dtype, shape, random));
  }
  ASSIGN_OR_RETURN(data.mask, given.mask ? absl::StatusOr<Tensor>(WithPlainBools(*given.mask))
                                         : RandomMask(settings, shape, random));
  data.kept = std::ranges::count(data.mask.elements<uint8_t>(), 1);
  ASSIGN_OR_RETURN(data.value, ScalarTensor(KindOf(dtype) < Kind::kFloat ? 1.0 : 0.25, dtype));
  if (uses(Op::kSelectGrad) || uses(Op::kAssign) || uses(Op::kScatter)) {
    ASSIGN_OR_RETURN(data.values,
                     RandomTensor(dtype, Concat({data.kept}, axes_from(data.mask.rank())), random));
  }
  if (uses(Op::kGet) || uses(Op::kSet)) {
    const int64_t count = CeilDiv(data.kept, data.mask.size() / shape[0]);
    ASSIGN_OR_RETURN(data.rows, RandomRows(count, shape[0], random));
  }
  if (uses(Op::kSet)) {
    ASSIGN_OR_RETURN(data.patch,
                     RandomTensor(dtype, Concat(data.rows.shape, axes_from(1)), random));
  }
  return data;
}

}  // namespace tensift::loadtest
