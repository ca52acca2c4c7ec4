#include "kernels/cuda/lowering.h"

#include <algorithm>
#include <bit>
#include <initializer_list>
#include <numeric>
#include <optional>
#include <utility>

#include "core/base/error.h"
#include "core/tensor/shape.h"
#include "kernels/cuda/tape_lowering.h"
#include "kernels/cuda/tiling.h"

namespace tensift::kernels::cuda {
namespace {

int64_t WordCount(int64_t bits) { return CeilDiv(bits, kWordBits); }
int64_t CountCount(int64_t bits) { return CeilDiv(bits, kBlockBits) + 1; }

// The longest run that fits a vector and never crosses the end of a streak.
Run RunFor(int width, std::initializer_list<int64_t> streaks) {
  int64_t length = kVectorBytes / width;
  for (const int64_t streak : streaks) length = std::gcd(length, streak);
  return {width, static_cast<int>(length)};
}

// The elements before the first address from `x` on that is a multiple of `alignment`.
int64_t ElementsToAlign(int width, const void* x, int alignment) {
  return (0 - reinterpret_cast<uintptr_t>(x)) % alignment / width;
}

bool FitsQuads(int width, const void* x) {
  return width <= kMaxQuadWidth &&
         ElementsToAlign(width, x, std::min(kQuad * width, kVectorBytes)) == 0;
}

PickWalk WalkOf(const Picks& picks) {
  Layout all = picks.outer.Merged();
  if (all.size() == 1) all.axes.clear();
  const int counting_axis = static_cast<int>(all.axes.size());
  all.axes.push_back({picks.count, 0});
  const Layout inner = picks.inner.Merged();
  all.offset += inner.offset;
  for (const Axis& axis : inner.axes) {
    if (axis.size > 1) all.axes.push_back(axis);
  }
  return {Walk(all), counting_axis, picks.offsets};
}

bool NeedsSort(const Scatter& scatter) { return !scatter.distinct && scatter.picks.count > 1; }

uint64_t MagnitudeBits(DType dtype) {
  if (dtype == DType::kComplex64) return 0x7FFFFFFF7FFFFFFF;
  if (dtype == DType::kComplex128) return MagnitudeBits(DType::kFloat64);
  if (KindOf(dtype) != Kind::kFloat) return ~uint64_t{0};
  return (uint64_t{1} << (8 * Width(dtype) - 1)) - 1;
}

class Lowering {
 public:
  explicit Lowering(KernelList& list) : list_(list) {}

  void operator()(const PackBits& p) {
    Add(WordCount(p.size) * kWordBits / kParcelBits,
        PackParcels{Width(p.dtype), MagnitudeBits(p.dtype), p.x, p.size, p.words});
  }

  void operator()(const UnpackBits& p) { Add(CeilDiv(p.size, kParcelBits), UnpackParcels{p}); }

  void operator()(const CountBits& p) {
    Add(CountCount(p.size), CountBlocks{p});
    list_.Add(PrefixSum{CountCount(p.size), p.counts});
  }

  void operator()(const Positions& p) {
    const BoxedMask boxes =
        *CutIntoBoxes(sizeof *p.out, p.mask.bits.words, p.mask.counts, p.mask.bits.layout.Merged());
    Add(boxes.warps() * kLanes, ListPositions{boxes, Walk(p.layout.Merged()), p.out});
  }

  void operator()(const Compress& p) {
    Mask mask = Merged(p.mask);
    View x(p.width, p.x.data, p.x.layout);
    View out(p.width, p.out, Layout::Contiguous(p.x.layout.size()));
    const int width = JoinElements(p.width, {&x, &out}, &mask.bits.layout);
    std::optional<Body> blocks;
    if (x.layout.IsRun()) {
      blocks = CompressBlocks{width, mask.bits.words, mask.counts, x.first, p.out};
    }
    AddMasked<CompressUnder>(blocks, width, mask, x.first, Walk(x.layout), p.out);
  }

  void operator()(const Expand& p) {
    Mask mask = Merged(p.mask);
    const Layout all = Layout::Contiguous(mask.bits.layout.size());
    View values(p.width, p.values, all);
    View x(p.width, p.x, all);
    const int width = JoinElements(p.width, {&values, &x}, &mask.bits.layout);
    std::optional<Body> blocks;
    if (FitsQuads(width, p.x)) {
      blocks = ExpandBlocks{width, mask.bits.words, mask.counts, p.values, p.x};
    }
    AddMasked<ExpandUnder>(blocks, width, mask, p.values, p.x);
  }

  void operator()(const Blend& p) {
    Mask mask = Merged({p.mask, nullptr});
    View values(p.width, p.values.data, p.values.layout);
    View x(p.width, p.x, Layout::Contiguous(p.mask.layout.size()));
    const bool fills = values.layout.IsConstant();
    const int width = fills ? JoinElements(p.width, {&x}, &mask.bits.layout)
                            : JoinElements(p.width, {&values, &x}, &mask.bits.layout);
    std::optional<Body> blocks;
    if (values.layout.axes.size() == 1 && FitsQuads(width, p.x) && (!fills || width == p.width)) {
      blocks = BlendBlocks{width, mask.bits.words, values.first, values.layout.axes[0].stride, p.x};
    }
    if (fills) {
      return AddMasked<FillUnder>(blocks, width, mask, Filler{p.width, values.first}, p.x);
    }
    AddMasked<BlendUnder>(blocks, width, mask, values.first, Walk(values.layout), p.x);
  }

  void operator()(const Copy& p) {
    const View from(p.width, p.from.data, p.from.layout);
    const View to(p.width, p.to, p.to_layout);
    if (!to.layout.IsRun() || !(from.layout.IsRun() || from.layout.IsConstant())) {
      return AddCopy(p.width, from, to);
    }
    // The ends are copied apart, so that all between them is whole vectors.
    const int64_t size = to.layout.size();
    const int64_t head = std::min(ElementsToAlign(p.width, to.first, kVectorBytes), size);
    const int64_t tail = size - (size - head) % (kVectorBytes / p.width);
    for (const auto& [begin, end] :
         {std::pair<int64_t, int64_t>(0, head), {head, tail}, {tail, size}}) {
      const auto part = [&](const View& view) {
        const int64_t stride = view.layout.axes[0].stride;
        return View(p.width, view.first, {begin * stride, {{end - begin, stride}}});
      };
      if (begin < end) AddCopy(p.width, part(from), part(to));
    }
  }

  void operator()(const IndexOffsets& p) {
    Add(p.index.layout.size(),
        ScaleIndices{TypedWalk(p.index), p.axis, p.accumulate, p.offsets, p.first_bad});
  }

  void operator()(const Gather& p) {
    const Run run = RunFor(p.width, {Streak(p.picks.inner.Merged(), 1)});
    Add(p.picks.size() / run.length, GatherRuns{run, WalkOf(p.picks), p.x, p.out});
  }

  void operator()(const Scatter& p) {
    Picks picks = p.picks;
    int64_t* origins = nullptr;
    if (NeedsSort(p)) {
      // Two offsets that differ by less than the span differ within its bits.
      const SortedPairs sorted =
          AddStableSort(picks.offsets, picks.count, BitsBelow(p.span), list_);
      picks.offsets = sorted.keys;
      origins = sorted.origins;
    }
    const Layout values = p.values.layout.Merged();
    const Run run = RunFor(p.width, {Streak(picks.inner.Merged(), 1), Streak(values, 1)});
    Add(picks.size() / run.length, ScatterRuns{run, WalkOf(picks), origins, picks.inner.size(),
                                               p.values.data, Walk(values), p.x});
  }

  void operator()(const SumBlocks& p) {
    const int64_t kept = p.kept.size();
    const int64_t summed = p.summed.size();
    Add(kept * CeilDiv(summed, kSumBlock), SumElements{p.dtype, p.x, Walk(p.kept.Merged()), kept,
                                                       Walk(p.summed.Merged()), summed, p.out});
  }

  void operator()(const Scan& p) { Add(p.extent.InBlocksOf(Scan::kBlock).size(), ScanBlocks{p}); }

  // All the keys are sorted as one row, and then stably by the rows that they came from. So one of
  // CUB's sorts serves every width and shape.
  void operator()(const Sort& p) {
    constexpr Type kWide{DType::kInt64};
    const int64_t size = p.rows * p.length;
    const Layout run = Layout::Contiguous(size);
    auto* const spare = list_.Take<std::byte>(size * std::max(p.width, 8));
    auto* const keys = reinterpret_cast<int64_t*>(spare);
    Tape widen{{Read{p.keys, p.width == 16 ? Layout{1, {{size, 2}}} : run}, kWide}};
    if (p.width == 4) widen = {{Read{p.keys, run}, {DType::kUInt32}}, {Cast{}, kWide, {0}}};
    (*this)(Evaluate{std::move(widen), keys, run});
    const SortedPairs sorted = AddStableSort(keys, size, std::min(8 * p.width, 64), list_);

    int64_t* origins = sorted.origins;
    if (p.rows > 1) {
      Tape rows{{Read{origins, run}, kWide},
                IntegerConstant(p.length),
                {Function::kFloorDivide, kWide, {0, 1}}};
      (*this)(Evaluate{std::move(rows), keys, run});
      origins = list_.Take<int64_t>(size);
      list_.Add(SortPairs{size, BitsBelow(p.rows), keys, sorted.origins, sorted.keys, origins});
    }
    (*this)(Gather{p.width, p.keys, {.offsets = origins, .count = size}, spare});
    (*this)(Copy{p.width, {spare, run}, p.keys, run});
  }

  void operator()(const Evaluate& p) { AddKernels(p, list_); }
  void operator()(const Reduce& p) { AddKernels(p, list_); }
  void operator()(const Accumulate& p) { AddKernels(p, list_); }

 private:
  void Add(int64_t threads, const Body& body, int64_t skipped = 0) {
    list_.Add(threads, body, skipped);
  }

  static Mask Merged(const Mask& mask) {
    return {{mask.bits.words, mask.bits.layout.Merged()}, mask.counts};
  }

  // Adds an `Under` with these operands, for the form that the mask has. If it is a plain one,
  // `blocks` takes all of it but the end.
  template <template <class> class Under>
  void AddMasked(const std::optional<Body>& blocks, int width, const Mask& mask,
                 const auto&... operands) {
    const auto& [words, layout] = mask.bits;
    const std::optional<BoxedMask> boxes = CutIntoBoxes(width, words, mask.counts, layout);
    if (!boxes) {
      const WalkedMask walked{words, mask.counts, Walk(layout), layout.size()};
      return Add(walked.warps() * kLanes, Under<WalkedMask>{width, walked, operands...});
    }
    int64_t whole_boxes = 0;
    if (blocks && layout.IsRun()) {
      whole_boxes = layout.size() / boxes->bits.per_box;
      Add(whole_boxes * boxes->bits.per_box / kBlockBits * kLanes, *blocks);
    }
    Add(boxes->warps() * kLanes, Under<BoxedMask>{width, *boxes, operands...},
        whole_boxes * kLanes);
  }

  void AddCopy(int element_width, View from, View to) {
    const bool fills = from.layout.IsConstant();
    const int width =
        fills ? JoinElements(element_width, {&to}) : JoinElements(element_width, {&from, &to});
    const int64_t size = to.layout.size();
    const int64_t threads = CeilDiv(size, kCopiedPerThread * kLanes) * kLanes;
    if (fills) {
      Add(threads,
          FillElements{width, size, {element_width, from.first}, to.first, Walk(to.layout)});
    } else {
      Add(threads,
          CopyElements{width, size, from.first, Walk(from.layout), to.first, Walk(to.layout)});
    }
  }

  KernelList& list_;
};

}  // namespace

absl::StatusOr<int64_t> ScratchBytesFor(const Primitive& primitive, Driver& driver) {
  KernelList list(nullptr);
  std::visit(Lowering(list), primitive);
  int64_t workspace = 0;
  for (const Kernel& kernel : list.Finish()) {
    if (std::holds_alternative<Grid>(kernel)) continue;
    ASSIGN_OR_RETURN(const int64_t bytes, driver.WorkspaceBytes(kernel));
    workspace = std::max(workspace, bytes);
  }
  return list.taken_bytes() + workspace;
}

std::vector<Kernel> Lower(const Primitive& primitive, void* scratch) {
  KernelList list(scratch);
  std::visit(Lowering(list), primitive);
  return list.Finish();
}

}  // namespace tensift::kernels::cuda
