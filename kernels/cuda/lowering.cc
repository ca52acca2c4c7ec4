#include "kernels/cuda/lowering.h"

#include <cstddef>
#include <initializer_list>
#include <numeric>
#include <utility>

#include "tensor/error.h"
#include "tensor/shape.h"

namespace tensift::kernels::cuda {
namespace {

// A scatter's scratch holds this many int64 arrays as long as its offsets, then a workspace.
constexpr int kSortArrays = 3;

int64_t WordCount(int64_t bits) { return CeilDiv(bits, kWordBits); }
int64_t CountCount(int64_t bits) { return CeilDiv(bits, kBlockBits) + 1; }

// How many positions in a row lie `stride` apart, from any multiple of that number on.
int64_t Streak(const Walk& walk, int64_t stride) {
  const Axis& innermost = walk.axes[walk.rank - 1];
  return innermost.stride == stride ? innermost.size : 1;
}

bool IsRun(const Walk& walk) { return walk.rank == 1 && walk.axes[0].stride == 1; }

// The longest run that fits a vector and never crosses the end of a streak.
Mover MoverFor(int width, std::initializer_list<int64_t> streaks) {
  int64_t run = kVectorBytes / width;
  for (const int64_t streak : streaks) run = std::gcd(run, streak);
  return {width, static_cast<int>(run)};
}

const void* FirstElement(int width, const void* data, const Walk& walk) {
  return static_cast<const std::byte*>(data) + walk.offset * width;
}

bool IsAlignedForQuads(int width, const void* x) {
  return VisitWidth(width, [&]<class T>(T) { return IsAlignedFor<Quad<T>>(x); });
}

uint64_t MagnitudeBits(DType dtype) {
  if (dtype == DType::kComplex64) return 0x7FFFFFFF7FFFFFFF;
  if (dtype == DType::kComplex128) return MagnitudeBits(DType::kFloat64);
  if (KindOf(dtype) != Kind::kFloat) return ~uint64_t{0};
  return (uint64_t{1} << (8 * Width(dtype) - 1)) - 1;
}

class Lowering {
 public:
  explicit Lowering(void* scratch) : scratch_(scratch) {}

  std::vector<Kernel> kernels() && { return std::move(kernels_); }

  void operator()(const PackBits& p) {
    Add(WordCount(p.size) * kWordBits / kParcelBits,
        PackParcels{Width(p.dtype), MagnitudeBits(p.dtype), p.x, p.size, p.words});
  }

  void operator()(const UnpackBits& p) { Add(CeilDiv(p.size, kParcelBits), UnpackParcels{p}); }

  void operator()(const CountBits& p) {
    Add(CountCount(p.size), CountBlocks{p});
    kernels_.emplace_back(PrefixSum{CountCount(p.size), p.counts, scratch_});
  }

  void operator()(const Positions& p) {
    Add(p.layout.size(), ListPositions{p.mask.bits.words, p.mask.counts, Walk(p.layout), p.out});
  }

  void operator()(const Compress& p) {
    const MaskWalk mask{p.mask.bits.words, p.mask.counts, Walk(p.mask.bits.layout)};
    const Walk x(p.x.layout);
    int64_t done = 0;
    if (IsRun(x)) {
      done = AddBlocks(mask, CompressBlocks{p.width, mask.words, mask.counts,
                                            FirstElement(p.width, p.x.data, x), p.out});
    }
    const Mover move = MoverFor(p.width, {Streak(mask.walk, 0), Streak(x, 1)});
    AddRuns(done, p.x.layout.size(), CompressRuns{move, mask, p.x.data, x, p.out});
  }

  void operator()(const Expand& p) {
    const MaskWalk mask{p.mask.bits.words, p.mask.counts, Walk(p.mask.bits.layout)};
    int64_t done = 0;
    if (IsAlignedForQuads(p.width, p.x)) {
      done = AddBlocks(mask, ExpandBlocks{p.width, mask.words, mask.counts, p.values, p.x});
    }
    const Mover move = MoverFor(p.width, {Streak(mask.walk, 0)});
    AddRuns(done, p.mask.bits.layout.size(), ExpandRuns{move, mask, p.values, p.x});
  }

  void operator()(const Blend& p) {
    const MaskWalk mask{p.mask.words, nullptr, Walk(p.mask.layout)};
    const Walk values(p.values.layout);
    int64_t done = 0;
    if (values.rank == 1 && IsAlignedForQuads(p.width, p.x)) {
      const void* first = FirstElement(p.width, p.values.data, values);
      done = AddBlocks(mask, BlendBlocks{p.width, mask.words, first, values.axes[0].stride, p.x});
    }
    const Mover move = MoverFor(p.width, {Streak(mask.walk, 0), Streak(values, 1)});
    AddRuns(done, p.mask.layout.size(), BlendRuns{move, mask, p.values.data, values, p.x});
  }

  void operator()(const Copy& p) {
    const Walk from(p.from.layout);
    const Walk to(p.to_layout);
    const int64_t size = p.to_layout.size();
    int64_t done = 0;
    if (IsRun(from) && IsRun(to)) {
      const Mover whole = MoverFor(p.width, {});
      done = size - size % whole.run;
      AddRuns(0, done, CopyRuns{whole, p.from.data, from, p.to, to});
    }
    const Mover move = MoverFor(p.width, {Streak(from, 1), Streak(to, 1)});
    AddRuns(done, size, CopyRuns{move, p.from.data, from, p.to, to});
  }

  void operator()(const IndexOffsets& p) {
    Add(p.index.layout.size(),
        ScaleIndices{TypedWalk(p.index), p.axis, p.accumulate, p.offsets, p.first_bad});
  }

  void operator()(const Gather& p) {
    const PickWalk picks(p.picks);
    const Mover move = MoverFor(p.width, {Streak(picks.inner, 1)});
    AddRuns(0, p.picks.size(), GatherRuns{move, picks, p.x, p.out});
  }

  void operator()(const Scatter& p) {
    const int64_t count = p.picks.count;
    auto* const numbers = static_cast<int64_t*>(scratch_);
    int64_t* const sorted = numbers + count;
    int64_t* const origins = sorted + count;
    Add(count, Iota{numbers});
    kernels_.emplace_back(
        SortPairs{count, p.picks.offsets, numbers, sorted, origins, numbers + kSortArrays * count});

    PickWalk picks(p.picks);
    picks.offsets = sorted;
    const Walk values(p.values.layout);
    const Mover move = MoverFor(p.width, {Streak(picks.inner, 1), Streak(values, 1)});
    AddRuns(0, p.picks.size(), ScatterRuns{move, picks, origins, p.values.data, values, p.x});
  }

  void operator()(const SumBlocks& p) {
    const int64_t kept = p.kept.size();
    const int64_t summed = p.summed.size();
    Add(kept * CeilDiv(summed, kSumBlock),
        SumElements{p.dtype, p.x, Walk(p.kept), kept, Walk(p.summed), summed, p.out});
  }

  void operator()(const Cast& p) { Add(p.size, CastElements{p}); }

  void operator()(const Compare& p) {
    const int64_t size = p.a.layout.size();
    Add(WordCount(size) * 8,
        CompareBytes{p.relation, p.dtype, TypedWalk(p.a), TypedWalk(p.b), size, p.words});
  }

  void operator()(const Logical& p) {
    const Walk a(p.a.layout);
    const Walk b(p.b.layout);
    const int64_t size = p.a.layout.size();
    if (IsRun(a) && IsRun(b)) {
      Add(WordCount(size), CombineWords{p.gate, p.a.words, p.b.words, p.words});
    } else {
      Add(WordCount(size) * 8, CombineBytes{p.gate, p.a.words, a, p.b.words, b, size, p.words});
    }
  }

  void operator()(const Arithmetic& p) {
    Add(p.a.layout.size(),
        CalculateElements{p.function, p.dtype, TypedWalk(p.a), TypedWalk(p.b), p.out_dtype, p.out});
  }

 private:
  void Add(int64_t threads, const Body& body, int64_t first = 0, int64_t step = 1) {
    if (threads > 0) kernels_.emplace_back(Grid{threads, first, step, body});
  }

  // Gives `body` the whole blocks of a mask that is not broadcast. Returns the positions covered.
  int64_t AddBlocks(const MaskWalk& mask, const Body& body) {
    const int64_t blocks = IsRun(mask.walk) ? mask.walk.axes[0].size / kBlockBits : 0;
    Add(blocks * kLanes, body);
    return blocks * kBlockBits;
  }

  template <class Runs>
  void AddRuns(int64_t begin, int64_t end, const Runs& body) {
    Add((end - begin) / body.move.run, body, begin, body.move.run);
  }

  void* scratch_;
  std::vector<Kernel> kernels_;
};

}  // namespace

absl::StatusOr<int64_t> ScratchBytesFor(const Primitive& primitive, Driver& driver) {
  if (const auto* count = std::get_if<CountBits>(&primitive)) {
    return driver.WorkspaceBytes(PrefixSum{CountCount(count->size)});
  }
  if (const auto* scatter = std::get_if<Scatter>(&primitive)) {
    const int64_t count = scatter->picks.count;
    ASSIGN_OR_RETURN(const int64_t workspace, driver.WorkspaceBytes(SortPairs{count}));
    return kSortArrays * count * int64_t{sizeof(int64_t)} + workspace;
  }
  return 0;
}

std::vector<Kernel> Lower(const Primitive& primitive, void* scratch) {
  Lowering lowering(scratch);
  std::visit(lowering, primitive);
  return std::move(lowering).kernels();
}

}  // namespace tensift::kernels::cuda
