#include "tests/kernels/cuda/workloads.h"

#include <algorithm>
#include <cstring>
#include <random>
#include <typeinfo>
#include <utility>

#include "core/base/error.h"
#include "core/base/overloaded.h"
#include "kernels/cuda/lowering.h"
#include "tests/readable_name.h"

namespace tensift::kernels {
namespace {

constexpr int kWidth = sizeof(float);
constexpr int kPerSector = 32 / kWidth;
constexpr double kTarget = 0.7;
// Random data repeats after this many elements, so that making it takes no time.
constexpr int64_t kPeriod = 1 << 16;

constexpr Type kFloat{DType::kFloat32};

Instruction Number(float value) {
  Constant constant;
  std::memcpy(constant.bytes.data(), &value, sizeof(value));
  return {constant, kFloat};
}

std::vector<uint8_t> PeriodOfFlags(int percent) {
  std::mt19937 random;
  std::vector<uint8_t> flags(kPeriod);
  for (uint8_t& flag : flags) flag = static_cast<int>(random() % 100) < percent;
  std::ranges::copy(std::vector<uint8_t>{1, 0, 0, 1}, flags.begin());  // For the shortest mask.
  return flags;
}

// Of the sectors of x, the shares that a mask selects some of, and all of.
std::pair<double, double> SectorShares(const Layout& mask) {
  const std::vector<uint8_t> flags = PeriodOfFlags(50);
  const int64_t sectors = std::min(mask.size(), 16 * kPeriod) / kPerSector;
  double some = 0;
  double all = 0;
  for (int64_t sector = 0; sector < sectors; ++sector) {
    int trues = 0;
    for (int i = 0; i < kPerSector; ++i)
      trues += flags[mask.OffsetOf(sector * kPerSector + i) % kPeriod];
    some += trues > 0;
    all += trues == kPerSector;
  }
  return {some / sectors, all / sectors};
}

// The first failure sticks, as in a stream, and the pointers that follow it are null.
class Maker {
 public:
  Maker(Stream& stream, int64_t size) : stream_(stream), size_(size) {}

  absl::StatusOr<Workloads> Make() && {
    std::mt19937 random;
    std::vector<float> numbers(kPeriod);
    for (float& number : numbers) number = std::uniform_real_distribution<float>(-1, 1)(random);
    Run(Copy{kWidth, {Put(numbers), {0, {{size_ / kPeriod, 0}, {kPeriod, 1}}}}, x_, all_});
    Run(Copy{kWidth, {x_, all_}, y_, all_});

    const int64_t thousands = size_ / 1000;
    AddMasked("x[m]", "", {size_}, {size_});
    AddMasked("x[m]", ", x (n, 3)", {size_ / 4, 1}, {size_ / 4, 3});
    AddMasked("x[m]", ", x (n, 4)", {size_ / 4, 1}, {size_ / 4, 4});
    AddMasked("x[m]", ", x (n, 1000)", {thousands, 1}, {thousands, 1000});
    AddMasked("x[:, m]", ", x (n, 4)", {4}, {size_ / 4, 4});
    AddMasked("x[:, m]", ", x (n, 1000)", {1000}, {thousands, 1000});
    AddMasked("x[m]", ", m (n, 1, 64)", {size_ / 1024, 1, 64}, {size_ / 1024, 16, 64},
              /*target=*/0);
    AddWhere("where(m, x, y), m (n, 1)", {size_ / 4, 1}, {size_ / 4, 3});
    AddWhere("the same, m (n, 1, 64)", {size_ / 1024, 1, 64}, {size_ / 1024, 16, 64});
    AddBits();
    AddMoves();
    AddTapes();
    AddBoxTest();
    AddLargeTape();
    Add("a gradient's sum, first pass", size_, size_ * kWidth,
        SumBlocks{DType::kFloat32, x_, {}, all_, y_});
    Add("x.sum(), first pass", size_, size_ * kWidth,
        Reduce{Function::kAdd, DType::kFloat64, {}, {{Read{x_, all_}, kFloat}}, {1, size_, 1}, y_});
    Add("cumsum(x), within blocks", size_, 2 * size_ * kWidth,
        Scan{DType::kFloat32, {1, size_, 1}, x_, y_, nullptr});
    Add("exp(x)", size_, 2 * size_ * kWidth,
        Evaluate{{{Read{x_, all_}, kFloat}, {Function::kExp, kFloat, {0}}}, y_, all_});
    status_.Update(stream_.Wait());
    RETURN_IF_ERROR(status_);
    return std::move(made_);
  }

 private:
  void AddMasked(const std::string& index, const std::string& kind, const Shape& own,
                 const Shape& shape, double target = kTarget) {
    const int64_t bits = ElementCount(own);
    const int64_t size = ElementCount(shape);
    Mask mask = CountedMask(bits);
    mask.bits.layout = Layout::Broadcast(own, shape);
    const double selected = 1.0 * Trues(mask, bits) / bits * size * kWidth;
    const auto [some, all] = SectorShares(mask.bits.layout);
    const double sectors = some * size * kWidth;
    // A sector that is only partly written must be read as well.
    const double patched = sectors + (some - all) * size * kWidth;
    const Layout constant{0, {{size, 0}}};
    Add(index + kind, size, bits / 8.0 + sectors + selected,
        Compress{kWidth, {x_, Layout::Contiguous(size)}, mask, y_}, target);
    Add(index + " = v" + kind, size, bits / 8.0 + patched + selected, Expand{kWidth, x_, mask, y_},
        target);
    Add(index + " = 0" + kind, size, bits / 8.0 + patched,
        Blend{kWidth, {x_, constant}, mask.bits, y_}, target);
  }

  void AddWhere(const std::string& name, const Shape& own, const Shape& shape) {
    const int64_t size = ElementCount(shape);
    const Bits mask{CountedMask(ElementCount(own)).bits.words, Layout::Broadcast(own, shape)};
    const auto [some, all] = SectorShares(mask.layout);
    Add(name, size, ElementCount(own) / 8.0 + (3 * some - all) * size * kWidth,
        Blend{kWidth, {x_, Layout::Contiguous(size)}, mask, y_});
  }

  void AddBits() {
    const Mask mask = CountedMask(size_);
    const double listed = size_ / 8.0 + Trues(mask, size_) * sizeof(int64_t);
    auto* const positions = New<int64_t>(Trues(mask, size_));
    Add("nonzero", size_, listed, Positions{mask, all_, positions}, kTarget);
    Add("nonzero, each axis of 2-d", size_, listed,
        Positions{mask, {0, {{size_ / 64, 1}, {64, 0}}}, positions}, kTarget);

    const uint64_t* const words = mask.bits.words;
    const Bits row{words, Layout::Broadcast({64}, {size_ / 64, 64})};
    Add("pack bools", size_, 1.125 * size_, PackBits{DType::kBool, flags_, size_, words_});
    Add("unpack bools", size_, 1.125 * size_,
        UnpackBits{words, size_, reinterpret_cast<uint8_t*>(y_)});
    Add("count bits", size_, size_ / 8.0 + size_ / 64.0,
        CountBits{words, size_, New<int64_t>(size_ / kBlockBits + 1)});
    Add("m & m", size_, size_ / 4.0, And(mask.bits, mask.bits));
    Add("m & a broadcast row", size_, size_ / 4.0, And(mask.bits, row));
  }

  Evaluate And(const Bits& a, const Bits& b) const {
    return {{{Read{a.words, a.layout}, kBit},
             {Read{b.words, b.layout}, kBit},
             {Gate::kAnd, kBit, {0, 1}}},
            words_,
            all_};
  }

  void AddMoves() {
    const double bytes = size_ * kWidth;
    const int64_t rows = size_ / 4;
    Add("full", size_, bytes, Copy{kWidth, {x_, {0, {{size_, 0}}}}, y_, all_}, kTarget);
    Add("copy", size_, 2 * bytes, Copy{kWidth, {x_, all_}, y_, all_});
    Add("x[:, 2], x (n, 4)", size_, 1.25 * bytes,
        Copy{kWidth, {x_, {2, {{rows, 4}}}}, y_, Layout::Contiguous(rows)});

    Add("x[:, :64] = 0, x (n, 128)", size_, bytes / 2,
        Copy{kWidth, {x_, {0, {{size_ / 2, 0}}}}, y_, {0, {{size_ / 128, 128}, {64, 1}}}});
    for (const int64_t columns : {1, 3, 4}) AddPicks(columns);
  }

  // Every other row, in order.
  void AddPicks(int64_t columns) {
    const int64_t rows = size_ / 4;
    const int64_t count = rows / 2;
    auto* const index = New<int64_t>(count);
    auto* const offsets = New<int64_t>(count);
    Run(Positions{CountedMask(count, /*percent=*/100), {0, {{count, 2}}}, index});
    const IndexOffsets scale{{DType::kInt64, index, Layout::Contiguous(count)},
                             {rows, columns},
                             false,
                             offsets,
                             Put(std::vector{count})};
    Run(scale);

    const Picks picks{{}, offsets, count, Layout::Contiguous(columns)};
    const Source values{x_, Layout::Contiguous(picks.size())};
    const double bytes = rows * columns * kWidth;
    const double listed = 8 * count + bytes / 2;
    const std::string shape = absl::StrCat(", x (n, ", columns, ")");
    Add("x[i]" + shape, picks.size(), listed + bytes, Gather{kWidth, x_, picks, y_});
    Add("x[mask's i] = v" + shape, picks.size(), listed + 2 * bytes,
        Scatter{kWidth, values, picks, y_, size_, /*distinct=*/true});
    if (columns != 4) return;
    Add("x[i] = v" + shape, picks.size(), listed + 2 * bytes,
        Scatter{kWidth, values, picks, y_, size_});
    Add("indices to offsets", count, 16 * count, scale);
  }

  void AddTapes() {
    const double bytes = size_ * kWidth;
    const Instruction x{Read{x_, all_}, kFloat};
    const Instruction y{Read{y_, all_}, kFloat};
    const Instruction sum{Function::kAdd, kFloat, {0, 1}};
    const Instruction product{Function::kMultiply, kFloat, {0, 1}};
    Add("x > 0", size_, bytes + size_ / 8.0,
        Evaluate{{Number(0), x, {Relation::kLess, kBit, {0, 1}}}, words_, all_});
    Add("x + y", size_, 3 * bytes, Evaluate{{x, y, sum}, New<float>(size_), all_});
    Add("x *= 2", size_, 2 * bytes, Evaluate{{y, Number(2), product}, y_, all_});
    Add("x[m] += 1", size_, 2 * bytes + size_ / 8.0,
        Evaluate{{y, Number(1), sum}, y_, all_, CountedMask(size_).bits});
    Add("cast to float16", size_, 1.5 * bytes,
        Evaluate{{x, {Cast{}, {DType::kFloat16}, {0}}}, y_, all_});
  }

  // Whether each of the first three columns lies between two bounds.
  void AddBoxTest() {
    const int64_t rows = size_ / 4;
    Tape tape;
    const auto add = [&](Instruction instruction) {
      tape.push_back(std::move(instruction));
      return static_cast<int>(tape.size()) - 1;
    };
    int inside = 0;
    for (const int column : {0, 1, 2}) {
      const int x = add({Read{x_, {column, {{rows, 4}}}}, kFloat});
      const int above = add({Relation::kLess, kBit, {add(Number(-0.5)), x}});
      const int below = add({Relation::kLess, kBit, {x, add(Number(0.5))}});
      const int between = add({Gate::kAnd, kBit, {above, below}});
      inside = column == 0 ? between : add({Gate::kAnd, kBit, {inside, between}});
    }
    Add("a box test on 3 columns, x (n, 4)", size_, size_ * kWidth + rows / 8.0,
        Evaluate{tape, words_, Layout::Contiguous(rows)});
  }

  // The powers are all made before any is used, which takes more slots than RunTape has.
  void AddLargeTape() {
    constexpr int kPowers = 16;
    constexpr Type kDouble{DType::kFloat64};
    Tape tape = {{Read{x_, all_}, kFloat}, {Cast{}, kDouble, {0}}};
    for (int i = 1; i < kPowers; ++i) tape.push_back({Function::kMultiply, kDouble, {1, i}});
    for (int i = 1; i < kPowers; ++i)
      tape.push_back({Function::kAdd, kDouble, {i, kPowers - 1 + i}});
    Add("a sum of 16 powers", size_, 3.0 * size_ * kWidth,
        Evaluate{tape, New<double>(size_), all_});
  }

  Mask CountedMask(int64_t bits, int percent = 50) {
    auto* const words = New<uint64_t>(CeilDiv(bits, kWordBits));
    auto* const counts = New<int64_t>(CeilDiv(bits, kBlockBits) + 1);
    const void* flags = percent == 50 ? flags_ : Keep(RandomFlags(stream_, bits, percent));
    Run(PackBits{DType::kBool, flags, bits, words});
    Run(CountBits{words, bits, counts});
    return {{words, Layout::Contiguous(bits)}, counts};
  }

  int64_t Trues(const Mask& mask, int64_t bits) {
    int64_t trues = 0;
    if (status_.ok()) stream_.Download(mask.counts + CeilDiv(bits, kBlockBits), &trues, 8);
    status_.Update(stream_.Wait());
    return trues;
  }

  void* Keep(absl::StatusOr<Buffer> buffer) {
    status_.Update(buffer.status());
    return status_.ok() ? made_.buffers.emplace_back(*std::move(buffer)).data() : nullptr;
  }

  template <class T>
  T* New(int64_t count) {
    return static_cast<T*>(Keep(stream_.device_memory()->Allocate(count * sizeof(T))));
  }

  template <class T>
  T* Put(const std::vector<T>& values) {
    T* const device = New<T>(std::ssize(values));
    if (status_.ok()) stream_.Upload(values.data(), device, values.size() * sizeof(T));
    return device;
  }

  void Run(const Primitive& primitive) {
    void* const scratch = New<std::byte>(stream_.ScratchBytes(primitive));
    if (status_.ok()) stream_.Launch(primitive, scratch);
  }

  void Add(std::string name, int64_t elements, double bytes, const Primitive& primitive,
           double target = 0) {
    void* const scratch = New<std::byte>(stream_.ScratchBytes(primitive));
    if (!status_.ok()) return;
    made_.all.push_back(
        {std::move(name), bytes, target, elements, cuda::Lower(primitive, scratch)});
  }

  Stream& stream_;
  const int64_t size_;
  const Layout all_ = Layout::Contiguous(size_);
  absl::Status status_;
  Workloads made_;
  float* const x_ = New<float>(size_);
  // No result depends on what these two hold.
  float* const y_ = New<float>(size_);
  uint64_t* const words_ = New<uint64_t>(size_ / kWordBits);
  const void* const flags_ = Keep(RandomFlags(stream_, size_, 50));
};

}  // namespace

absl::StatusOr<Workloads> MakeWorkloads(Stream& stream, int64_t size) {
  return Maker(stream, size).Make();
}

absl::StatusOr<Buffer> RandomFlags(Stream& stream, int64_t size, int percent) {
  const int64_t periods = CeilDiv(size, kPeriod);
  ASSIGN_OR_RETURN(const Buffer period, stream.device_memory()->Allocate(kPeriod));
  ASSIGN_OR_RETURN(Buffer flags, stream.device_memory()->Allocate(periods * kPeriod));
  stream.Upload(PeriodOfFlags(percent).data(), period.data(), kPeriod);
  stream.Launch(Copy{1,
                     {period.data(), {0, {{periods, 0}, {kPeriod, 1}}}},
                     flags.data(),
                     Layout::Contiguous(flags.size())},
                nullptr);
  return flags;
}

std::string NameOf(const cuda::Kernel& kernel) {
  const auto type_of = [](const auto& chosen) { return typeid(chosen).name(); };
  const auto of_grid = [&](const cuda::Grid& grid) { return std::visit(type_of, grid.body); };
  return ReadableName(std::visit(Overloaded{of_grid, type_of}, kernel));
}

}  // namespace tensift::kernels
