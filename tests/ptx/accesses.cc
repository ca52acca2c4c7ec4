// The instructions that load, store and update memory.
#include <algorithm>
#include <cstring>
#include <string>
#include <type_traits>

#include "absl/strings/str_cat.h"
#include "tests/ptx/opcodes.h"
#include "tests/ptx/warp.h"

namespace tensift::ptx {
namespace {

// Volatile shared memory is meant to be raced for.
enum class Space { kParameter, kLocal, kGlobal, kShared, kVolatileShared };

// Finds the bytes that each lane of one instruction names, and checks that it may have them.
class Addresses {
 public:
  // `operands` are an address's base and offset.
  Addresses(Warp& warp, const Operand* operands, int bytes, Use use)
      : warp_(warp),
        bases_(warp.Read(operands[0])),
        offset_(warp.Read(operands[1])[0]),
        bytes_(bytes),
        use_(use) {}

  template <Space space>
  std::byte* Of(int lane) {
    const uint64_t address = bases_[lane] + offset_;
    if ((address & (bytes_ - 1)) != 0) Refuse(cudaErrorMisalignedAddress, lane, "is misaligned");
    Block& block = warp_.block;
    if (space == Space::kParameter) {
      if (address <= block.parameters.size() - bytes_) return &block.parameters[address];
      Refuse(cudaErrorIllegalAddress, lane, "is illegal: it lies outside the arguments");
    }
    if (space == Space::kLocal) {
      const uint64_t size = block.code.local_bytes;
      if (GlobalMemory::Range{0, size}.Holds(address, bytes_))
        return &warp_.local[lane * size + address];
      Refuse(cudaErrorIllegalAddress, lane, "is illegal: it lies outside the thread's own memory");
    }
    if (space == Space::kVolatileShared) return block.shared.At(address, bytes_);
    if (space == Space::kShared) {
      return block.shared.Visit(address, bytes_, use_,
                                {block.barriers, warp_.syncs, warp_.index, lane});
    }
    if (!range_.Holds(address, bytes_)) range_ = Find(address);
    if (!range_.Holds(address, bytes_)) {
      Refuse(cudaErrorIllegalAddress, lane,
             absl::StrCat("is illegal: it lies at byte ", address - range_.begin,
                          " of the nearest live buffer below, which has ", range_.bytes));
    }
    return reinterpret_cast<std::byte*>(address);  // NOLINT(performance-no-int-to-ptr)
  }

  void CountSectors(Lanes lanes) const {
    Counts* const counts = warp_.block.counts;
    if (counts == nullptr) return;
    Traffic& traffic = use_ == kLoad ? counts->loads : counts->stores;
    ++traffic.instructions;
    absl::InlinedVector<uint64_t, kWarpLanes> seen;
    ForEachLane(lanes, [&](int lane) {
      const uint64_t sector = (bases_[lane] + offset_) / kSectorBytes;
      if (std::ranges::count(seen, sector) == 0) ++traffic.touches[seen.emplace_back(sector)];
    });
  }

 private:
  GlobalMemory::Range Find(uint64_t address) const {
    const Tables& tables = *warp_.block.code.tables;
    const GlobalMemory::Range constant{reinterpret_cast<uintptr_t>(tables.bytes.data()),
                                       static_cast<uint64_t>(tables.used)};
    return use_ == kLoad && constant.Holds(address, bytes_) ? constant
                                                            : warp_.block.global.Find(address);
  }

  [[noreturn]] void Refuse(cudaError_t error, int lane, std::string_view why) const {
    throw Fault{error, absl::StrCat("lane ", lane, "'s access of ", bytes_, " bytes ", why)};
  }

  Warp& warp_;
  const Register& bases_;
  const uint64_t offset_;
  const int bytes_;
  const Use use_;
  GlobalMemory::Range range_;  // The last lane's, which is nearly always the next one's.
};

// ld {value...}, [address]
template <Space space, class T>
void Load(Warp& warp, const Instruction& load, Lanes lanes) {
  const int count = load.operands.size() - 2;
  Addresses addresses(warp, &load.operands[count], count * sizeof(T), kLoad);
  if (space == Space::kGlobal) addresses.CountSectors(lanes);
  ForEachLane(lanes, [&](int lane) {
    const std::byte* const bytes = addresses.Of<space>(lane);
    for (int i = 0; i < count; ++i) {
      T value;
      std::memcpy(&value, bytes + i * sizeof(T), sizeof(T));
      warp.registers[load.operands[i]][lane] = value;
    }
  });
}

// st [address], {value...}
template <Space space, class T>
void Store(Warp& warp, const Instruction& store, Lanes lanes) {
  const int count = store.operands.size() - 2;
  Addresses addresses(warp, store.operands.data(), count * sizeof(T), kStore);
  if (space == Space::kGlobal) addresses.CountSectors(lanes);
  ForEachLane(lanes, [&](int lane) {
    std::byte* const bytes = addresses.Of<space>(lane);
    for (int i = 0; i < count; ++i) {
      std::memcpy(bytes + i * sizeof(T), &warp.Read(store.operands[2 + i])[lane], sizeof(T));
    }
  });
}

// atom old, [address], value
template <Space space, class T, auto combine>
void Update(Warp& warp, const Instruction& atomic, Lanes lanes) {
  Addresses addresses(warp, &atomic.operands[1], sizeof(T), kAtomic);
  if (space == Space::kGlobal) addresses.CountSectors(lanes);
  ForEachLane(lanes, [&](int lane) {
    T& stored = *reinterpret_cast<T*>(addresses.Of<space>(lane));
    const T value = warp.Read(atomic.operands[3])[lane];
    warp.registers[atomic.operands[0]][lane] = std::exchange(stored, combine(stored, value));
  });
}

template <Space space, class T>
void DefineMoves(Opcodes& opcodes, std::string_view where, std::string_view type) {
  constexpr std::pair<const char*, const char*> kVectors[] = {
      {".", "_"}, {".v2.", "{_,_}"}, {".v4.", "{_,_,_,_}"}};
  for (const auto& [vector, values] : kVectors) {
    const std::string modifiers = absl::StrCat(".", where, vector, type, " ");
    opcodes[absl::StrCat("ld", modifiers, values, ",[_]")] = {Load<space, T>};
    if constexpr (space != Space::kParameter) {
      opcodes[absl::StrCat("st", modifiers, "[_],", values)] = {
          Store<space, std::make_unsigned_t<T>>};
    }
  }
}

template <Space space>
void DefineSpace(Opcodes& opcodes, std::string_view where) {
  DefineMoves<space, int8_t>(opcodes, where, "s8");
  DefineMoves<space, int16_t>(opcodes, where, "s16");
  DefineMoves<space, int32_t>(opcodes, where, "s32");
  for (const char* type : {"u8", "b8"}) DefineMoves<space, uint8_t>(opcodes, where, type);
  for (const char* type : {"u16", "b16"}) DefineMoves<space, uint16_t>(opcodes, where, type);
  for (const char* type : {"u32", "b32", "f32"}) DefineMoves<space, uint32_t>(opcodes, where, type);
  for (const char* type : {"u64", "b64", "f64"}) DefineMoves<space, uint64_t>(opcodes, where, type);
}

}  // namespace

void DefineAccesses(Opcodes& opcodes) {
  DefineSpace<Space::kParameter>(opcodes, "param");
  DefineSpace<Space::kLocal>(opcodes, "local");
  DefineSpace<Space::kShared>(opcodes, "shared");
  DefineSpace<Space::kVolatileShared>(opcodes, "volatile.shared");
  // An address that names no space is a global one, since `cvta` from the others is not known.
  for (const char* where : {"global", "global.nc", "volatile.global", "relaxed.gpu"}) {
    DefineSpace<Space::kGlobal>(opcodes, where);
  }

  constexpr auto kAdd = [](auto a, auto b) { return a + b; };
  constexpr auto kMin = [](auto a, auto b) { return std::min(a, b); };
  opcodes["atom.shared.add.u32 _,[_],_"] = {Update<Space::kShared, uint32_t, kAdd>};
  opcodes["atom.global.add.u32 _,[_],_"] = {Update<Space::kGlobal, uint32_t, kAdd>};
  opcodes["atom.global.add.u64 _,[_],_"] = {Update<Space::kGlobal, uint64_t, kAdd>};
  opcodes["atom.global.min.s64 _,[_],_"] = {Update<Space::kGlobal, int64_t, kMin>};
}

}  // namespace tensift::ptx
