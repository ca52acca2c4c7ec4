#include "client/cli/loadtest/reference.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "absl/functional/function_ref.h"
#include "core/base/error.h"

namespace tensift::loadtest {
namespace {

// The fields of a float of one or two bytes.
struct ShortFields {
  ShortFields(const Tensor& tensor, int64_t index)
      : floats(RowOf(tensor.dtype).floats),
        bits(Width(tensor.dtype) == 1 ? *tensor.buffer.data<uint8_t>(index)
                                      : *tensor.buffer.data<uint16_t>(index)) {}

  long double Value() const {
    long double magnitude = floats.has_infinity && fraction == 0 ? INFINITY : NAN;
    if (bits - sign < overflow) {
      magnitude = std::ldexp(fraction + (exponent > 0 ? 1 << places : 0),
                             std::max(exponent, 1) - top / 2 - places);
    }
    return sign != 0 ? -magnitude : magnitude;
  }

  int Doubled() const {
    if (bits - sign >= overflow) return bits;
    return sign | (exponent == 0 ? fraction << 1 : std::min(bits - sign + (1 << places), overflow));
  }

  FloatTraits floats;
  int bits;
  int places = floats.fraction_bits;
  int top = (1 << floats.exponent_bits) - 1;  // The largest exponent.
  int sign = bits & (top + 1) << places;
  int exponent = (bits >> places) & top;
  int fraction = bits & ((1 << places) - 1);
  // The least magnitude that is not finite.
  int overflow = floats.has_infinity ? top << places : ((top + 1) << places) - 1;
};

template <class T>
T Read(const Tensor& tensor, int64_t index) {
  return *tensor.buffer.data<T>(index);
}

// A tensor whose elements `element` gives, in order.
template <class T>
absl::StatusOr<Tensor> Tabulate(DType dtype, Shape shape, absl::FunctionRef<T(int64_t)> element) {
  ASSIGN_OR_RETURN(Tensor result, Tensor::Allocate(dtype, std::move(shape)));
  for (int64_t i = 0; T& slot : result.elements<T>()) slot = element(i++);
  return result;
}

absl::StatusOr<Tensor> Predicate(const Tensor& x, absl::FunctionRef<bool(int64_t)> holds) {
  return Tabulate<bool>(DType::kBool, x.shape, holds);
}

// A tensor of x's dtype, each of whose elements is a copy of the one that `source` points to.
absl::StatusOr<Tensor> Copies(const Tensor& x, Shape shape,
                              absl::FunctionRef<const void*(int64_t)> source) {
  ASSIGN_OR_RETURN(Tensor result, Tensor::Allocate(x.dtype, std::move(shape)));
  const int width = Width(x.dtype);
  for (int64_t i = 0, size = result.size(); i < size; ++i) {
    std::memcpy(result.buffer.data(i * width), source(i), width);
  }
  return result;
}

const void* At(const Tensor& tensor, int64_t index) {
  return tensor.buffer.data(index * Width(tensor.dtype));
}

// The shape of x with `count` in place of its first `axes`.
Shape Leading(int64_t count, const Tensor& x, int axes) {
  Shape shape = {count};
  shape.insert(shape.end(), x.shape.begin() + axes, x.shape.end());
  return shape;
}

absl::StatusOr<Tensor> Coordinates(const Data& d) {
  int64_t next = 0;
  int64_t stride = d.mask.size();
  int axis = -1;
  return Tabulate<int64_t>(DType::kInt64, {d.mask.rank(), d.kept}, [&](int64_t i) {
    if (i % d.kept == 0) {
      next = 0;
      stride /= d.mask.shape[++axis];
    }
    while (!Read<bool>(d.mask, next)) ++next;
    return next++ / stride % d.mask.shape[axis];
  });
}

absl::StatusOr<Tensor> Patched(const Data& d) {
  ASSIGN_OR_RETURN(Tensor result, Copies(d.x, d.x.shape, [&](int64_t i) { return At(d.x, i); }));
  const int64_t bytes = d.row() * Width(d.x.dtype);
  for (int64_t i = 0; const int64_t row : d.rows.elements<int64_t>()) {
    std::memcpy(result.buffer.data(row * bytes), d.patch.buffer.data(i++ * bytes), bytes);
  }
  return result;
}

template <class T>
absl::StatusOr<Tensor> Twice(const Tensor& x) {
  return Tabulate<T>(x.dtype, x.shape, [&](int64_t i) -> T { return 2 * Read<T>(x, i); });
}

// Integers of either sign wrap around as unsigned ones do.
absl::StatusOr<Tensor> Doubled(const Tensor& x) {
  if (KindOf(x.dtype) == Kind::kComplex) {
    return Error(Reason::kWrongDtype, "the load test of arithmetic takes no ", x.dtype);
  }
  if (x.dtype == DType::kBool) return x;
  if (x.dtype == DType::kFloat32) return Twice<float>(x);
  if (x.dtype == DType::kFloat64) return Twice<double>(x);
  if (KindOf(x.dtype) == Kind::kFloat) {
    const auto doubled = [&](int64_t i) { return ShortFields(x, i).Doubled(); };
    return Width(x.dtype) == 1 ? Tabulate<uint8_t>(x.dtype, x.shape, doubled)
                               : Tabulate<uint16_t>(x.dtype, x.shape, doubled);
  }
  if (Width(x.dtype) == 1) return Twice<uint8_t>(x);
  if (Width(x.dtype) == 2) return Twice<uint16_t>(x);
  return Width(x.dtype) == 4 ? Twice<uint32_t>(x) : Twice<uint64_t>(x);
}

template <class T>
absl::StatusOr<Tensor> Rounded(const Tensor& x, DType dtype) {
  return Tabulate<T>(dtype, x.shape, [&](int64_t i) { return static_cast<T>(RealPart(x, i)); });
}

}  // namespace

absl::StatusOr<Tensor> Reference(Op op, const Data& d) {
  static constexpr uint64_t kZero[2] = {};
  const Tensor& x = d.x;
  const auto masked = [&, block = d.block()](int64_t i) { return Read<bool>(d.mask, i / block); };
  const auto own = [&](int64_t i) { return At(x, i); };
  const auto re = [&](int64_t i) { return RealPart(x, i); };
  const auto im = [&](int64_t i) { return ImaginaryPart(x, i); };
  int64_t next = 0;
  switch (op) {
    case Op::kSelect:
      return Copies(x, Leading(d.kept, x, d.mask.rank()), [&](int64_t) {
        while (!masked(next)) ++next;
        return own(next++);
      });
    case Op::kSelectGrad:
      return Copies(x, x.shape,
                    [&](int64_t i) { return masked(i) ? At(d.values, next++) : kZero; });
    case Op::kAssign:
    case Op::kScatter:
      return Copies(x, x.shape,
                    [&](int64_t i) { return masked(i) ? At(d.values, next++) : own(i); });
    case Op::kFill:
      return Copies(x, x.shape, [&](int64_t i) { return masked(i) ? At(d.value, 0) : own(i); });
    case Op::kWhere:
      return Copies(x, x.shape, [&](int64_t i) { return masked(i) ? own(i) : At(d.value, 0); });
    case Op::kNonzero:
      return Coordinates(d);
    case Op::kCountNonzero:
      return Tabulate<int64_t>(DType::kInt64, {}, [&](int64_t) { return d.kept; });
    case Op::kGet:
      return Copies(x, Leading(d.rows.size(), x, 1), [&, row = d.row()](int64_t i) {
        return own(Read<int64_t>(d.rows, i / row) * row + i % row);
      });
    case Op::kSet:
      return Patched(d);
    case Op::kReshapeLike:
      return Copies(x, Shape(x.shape.rbegin(), x.shape.rend()), own);
    case Op::kReshape:
      return Copies(x, {x.size()}, own);
    case Op::kCast:
      return x.dtype == DType::kFloat64 ? Rounded<float>(x, DType::kFloat32)
                                        : Rounded<double>(x, DType::kFloat64);
    case Op::kFull:
      return Copies(x, x.shape, [&](int64_t) { return At(d.value, 0); });
    case Op::kCompare:
      return Predicate(x, [&, value = RealPart(d.value, 0)](int64_t i) {
        return KindOf(x.dtype) == Kind::kComplex ? re(i) != value || im(i) != 0 : re(i) >= value;
      });
    case Op::kLogical:
      return Predicate(x, [&](int64_t i) { return masked(i) && (re(i) != 0 || im(i) != 0); });
    case Op::kIsNan:
      return Predicate(x, [&](int64_t i) { return std::isnan(re(i)) || std::isnan(im(i)); });
    case Op::kIsFinite:
      return Predicate(x, [&](int64_t i) { return std::isfinite(re(i)) && std::isfinite(im(i)); });
    case Op::kArithmetic:
      break;
  }
  return Doubled(x);
}

long double RealPart(const Tensor& tensor, int64_t index) {
  switch (tensor.dtype) {  // clang-format off
    case DType::kBool: case DType::kUInt8: return Read<uint8_t>(tensor, index);
    case DType::kUInt16: return Read<uint16_t>(tensor, index);
    case DType::kUInt32: return Read<uint32_t>(tensor, index);
    case DType::kUInt64: return Read<uint64_t>(tensor, index);
    case DType::kInt8: return Read<int8_t>(tensor, index);
    case DType::kInt16: return Read<int16_t>(tensor, index);
    case DType::kInt32: return Read<int32_t>(tensor, index);
    case DType::kInt64: return Read<int64_t>(tensor, index);
    case DType::kFloat16: case DType::kBFloat16:
    case DType::kFloat8E4M3FN: case DType::kFloat8E5M2: return ShortFields(tensor, index).Value();
    case DType::kFloat32: return Read<float>(tensor, index);
    case DType::kFloat64: return Read<double>(tensor, index);
    case DType::kComplex64: return Read<float>(tensor, 2 * index);
    case DType::kComplex128: break;
  }  // clang-format on
  return Read<double>(tensor, 2 * index);
}

long double ImaginaryPart(const Tensor& tensor, int64_t index) {
  if (tensor.dtype == DType::kComplex64) return Read<float>(tensor, 2 * index + 1);
  return tensor.dtype == DType::kComplex128 ? Read<double>(tensor, 2 * index + 1) : 0;
}

}  // namespace tensift::loadtest
