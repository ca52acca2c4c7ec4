#include "client/cli/loadtest/workload.h"

#include <algorithm>
#include <random>
#include <utility>

#include "absl/strings/str_format.h"
#include "client/cli/loadtest/reference.h"
#include "client/cpp/bits.h"
#include "core/base/error.h"
#include "core/program/program_builder.h"

namespace tensift::loadtest {
namespace {

// Turns a tensor into an operand: itself, or a resident copy with `role` in its name.
using OperandOf = absl::FunctionRef<Expr(std::string_view role, const Tensor& tensor)>;

bool Writes(Op op) {
  return op == Op::kAssign || op == Op::kFill || op == Op::kScatter || op == Op::kSet;
}

// A write has an x of its own, so that it does not change the others' answers.
std::string RoleOfX(Op op) { return Writes(op) ? absl::StrCat("x-", NameOf(op)) : "x"; }

// reference.cc must agree with this.
Expr Express(Op op, const Data& d, OperandOf place) {
  const auto x = [&] { return place(RoleOfX(op), d.x); };
  const auto mask = [&] { return place("mask", d.mask); };
  const auto values = [&] { return place("values", d.values); };
  const auto rows = [&] { return Index<Expr>{place("rows", d.rows)}; };
  const bool by_rows = d.mask.rank() < d.x.rank();
  // Broadcasting lines up the last axes, so a mask of the first ones needs more.
  const auto wide_mask = [&] {
    Tensor wide = d.mask;
    wide.shape.resize(d.x.rank(), 1);
    return by_rows ? place("wide-mask", wide) : mask();
  };
  SelectOptions select;
  if (by_rows) select.start_axis = 0;
  switch (op) {  // clang-format off
    case Op::kSelect: return MaskedSelect(x(), mask(), select);
    case Op::kSelectGrad: return MaskedSelectGrad(values(), mask(), d.x.shape, select);
    case Op::kAssign: return MaskedAssign(x(), mask(), values());
    case Op::kFill: return MaskedFill(x(), wide_mask(), d.value);
    case Op::kScatter: return MaskedScatter(x(), wide_mask(), values());
    case Op::kWhere: return Where(wide_mask(), x(), d.value);
    case Op::kNonzero: return Nonzero(mask());
    case Op::kCountNonzero: return CountNonzero(mask());
    case Op::kGet: return GetItem(x(), rows());
    case Op::kSet: return SetItem(x(), rows(), place("patch", d.patch));
    case Op::kReshapeLike:
      return ReshapeLike(x(), Tensor{.shape = Shape(d.x.shape.rbegin(), d.x.shape.rend())});
    case Op::kReshape: return Reshape(x(), {-1});
    case Op::kCast:
      return Cast(x(), d.x.dtype == DType::kFloat64 ? DType::kFloat32 : DType::kFloat64);
    case Op::kFull: return Full(d.x.shape, d.value);
    case Op::kCompare:
      return KindOf(d.x.dtype) == Kind::kComplex ? x() != d.value : x() >= d.value;
    case Op::kLogical: return Logical(op::Logical::Op::kAnd, wide_mask(), x());
    case Op::kIsNan: return IsNan(x());
    case Op::kIsFinite: return IsFinite(x());
    case Op::kArithmetic: break;
  }  // clang-format on
  const Expr once = x();
  return once + once;
}

// With a `target`, the result is stored there.
absl::StatusOr<Program> ProgramFor(const Expr& result, const std::string& target) {
  ProgramBuilder builder;
  if (target.empty()) {
    builder.Output(result);
  } else {
    builder.Store(target, result);
  }
  return builder.Build();
}

// Packs masks now, or the library would for each request.
absl::StatusOr<Job> MakeJob(const Share& share, Program program, std::string target = "") {
  Job job{.share = share, .program = std::move(program), .target = std::move(target)};
  for (auto& [name, input] : job.program.inputs) {
    if (!input.has_elements()) continue;
    job.sent_bytes += WireBytes(input);
    if (input.dtype != DType::kBool) continue;
    ASSIGN_OR_RETURN(input, PackBools(input));
  }
  return job;
}

}  // namespace

absl::StatusOr<Workload> Workload::Make(const Settings& settings, const Data& data) {
  std::random_device random;
  const std::string prefix = absl::StrFormat("loadtest/%08x%08x/", random(), random());
  Workload workload;
  const auto place = [&](std::string_view role, const Tensor& tensor) {
    if (!settings.resident) return Expr(tensor);
    return Load(workload.residents_.emplace(absl::StrCat(prefix, role), tensor).first->first);
  };
  double total = 0;
  for (const Share& share : settings.mix) {
    Job& job = workload.jobs_.emplace_back();
    workload.bounds_.push_back(total += share.weight);
    if (!share.op) {
      ASSIGN_OR_RETURN(job, MakeJob(share, data.programs.at(share.text)));
      continue;
    }
    const Op op = *share.op;
    const std::string target = settings.resident && Writes(op) ? prefix + RoleOfX(op) : "";
    ASSIGN_OR_RETURN(Program program, ProgramFor(Express(op, data, place), target));
    ASSIGN_OR_RETURN(job, MakeJob(share, std::move(program), target));
    if (settings.verify) {
      ASSIGN_OR_RETURN(job.expected, Reference(op, data));
    }
  }
  return workload;
}

size_t Workload::JobOf(int64_t request) const {
  // Multiples of the golden ratio spread more evenly over 0 to 1 than chance does.
  const uint64_t fraction = static_cast<uint64_t>(request) * 0x9E3779B97F4A7C15;
  const double point = static_cast<double>(fraction) * 0x1p-64 * bounds_.back();
  return std::upper_bound(bounds_.begin(), bounds_.end() - 1, point) - bounds_.begin();
}

int64_t WireBytes(const Tensor& tensor) {
  return tensor.dtype == DType::kBool ? CeilDiv(tensor.size(), 8) : tensor.byte_size();
}

}  // namespace tensift::loadtest
