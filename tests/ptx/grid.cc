#include "tests/ptx/grid.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <memory>
#include <numeric>
#include <ranges>

#include "absl/strings/str_cat.h"
#include "core/tensor/shape.h"
#include "tests/ptx/warp.h"

namespace tensift::ptx {
namespace {

// Where each of a warp's lanes is in the code. Lanes that have parted run earliest first, so they
// join again where their ways meet.
class Paths {
 public:
  explicit Paths(Warp& warp) : warp_(warp), code_(warp.block.code.instructions) {}

  void Start() { Add(0, warp_.live); }

  // Runs the warp to its end, and returns null; or else to a barrier, and returns that.
  const Instruction* Run() {
    for (auto path = paths_.begin(); path != paths_.end();) {
      if (MustWait(*path)) {
        ++path;
        continue;
      }
      const Path chosen = *path;
      paths_.erase(path);
      Follow(chosen);
      path = paths_.begin();
    }
    if (paths_.empty()) return nullptr;
    const Instruction& next = code_[paths_[0].at];
    if (paths_.size() == 1 && next.meaning.flow == Flow::kBarrier) return &next;
    throw Located({cudaErrorLaunchFailure, "a deadlock: lanes wait for others that never come"},
                  next);
  }

  // Carries out the barrier that Run returned, if any.
  void PassBarrier() {
    if (!paths_.empty()) Step(code_[paths_[0].at++], warp_.live);
  }

 private:
  struct Path {
    int at;
    Lanes lanes;
  };

  bool MustWait(Path path) const {
    const Instruction& next = code_[path.at];
    if (next.meaning.flow != Flow::kMeeting) return next.meaning.flow == Flow::kBarrier;
    Lanes awaited = 0;
    ForEachLane(Active(next, path.lanes),
                [&](int lane) { awaited |= warp_.Read(next.operands.back())[lane]; });
    return (awaited & warp_.live & ~path.lanes) != 0;
  }

  // Runs on until the lanes may have to part, join or wait.
  void Follow(Path path) {
    for (const Instruction* next = &code_[path.at];; ++next) {
      const Lanes active = Step(*next, path.lanes);
      ++path.at;
      if (next->meaning.flow == Flow::kBranch || next->meaning.flow == Flow::kExit) {
        if (next->meaning.flow == Flow::kBranch) Add(next->target, active);
        return Add(path.at, path.lanes & ~active);
      }
      if (next[1].is_target || next[1].meaning.flow >= Flow::kMeeting) break;
    }
    Add(path.at, path.lanes);
  }

  Lanes Active(const Instruction& instruction, Lanes lanes) const {
    if (!instruction.guarded) return lanes;
    const Lanes trues = warp_.Where(instruction.guard);
    return lanes & (instruction.runs_if ? trues : ~trues);
  }

  // Returns the lanes that took part.
  Lanes Step(const Instruction& instruction, Lanes lanes) {
    if (Counts* counts = warp_.block.counts) {
      ++counts->instructions;
      counts->divisions += instruction.meaning.divides;
    }
    const Lanes active = Active(instruction, lanes);
    try {
      if (active != 0) instruction.meaning.run(warp_, instruction, active);
    } catch (const Fault& fault) {
      throw Located(fault, instruction);
    }
    return active;
  }

  Fault Located(Fault fault, const Instruction& instruction) const {
    absl::StrAppend(&fault.message, "; ", instruction.opcode);
    const auto& files = warp_.block.code.files;
    if (const auto file = files.find(instruction.file); file != files.end()) {
      absl::StrAppend(&fault.message, " at ", file->second, ":", instruction.line);
    }
    absl::StrAppend(&fault.message, ", block ", warp_.Read(kBlockIndex)[0], ", warp ", warp_.index);
    return fault;
  }

  void Add(int at, Lanes lanes) {
    if (lanes == 0) return;
    auto path = std::ranges::lower_bound(paths_, at, {}, &Path::at);
    if (path == paths_.end() || path->at != at) path = paths_.insert(path, {at, 0});
    path->lanes |= lanes;
  }

  Warp& warp_;
  const std::vector<Instruction>& code_;
  std::vector<Path> paths_;  // In the code's order.
};

// Takes the last warp first, for the same reason as ForEachLane.
void RunBlock(Block& block, std::vector<Paths>& warps) {
  while (true) {
    const Instruction* barrier = nullptr;
    for (Paths& warp : std::views::reverse(warps)) {
      const Instruction* reached = warp.Run();
      if (reached && barrier && reached != barrier) {
        throw Fault{cudaErrorLaunchFailure, "a deadlock: warps wait at different barriers"};
      }
      if (reached) barrier = reached;
    }
    ++block.barriers;
    if (!barrier) return;
    for (Paths& warp : warps) warp.PassBarrier();
  }
}

void StartWarp(Warp& warp, const Launch& launch, uint32_t block_index) {
  const uint32_t first_thread = warp.index * kWarpLanes;
  warp.live = ~Lanes{0} >> (kWarpLanes - std::min<int>(launch.threads - first_thread, kWarpLanes));
  std::iota(warp.registers[kThreadIndex].begin(), warp.registers[kThreadIndex].end(), first_thread);
  warp.registers[kBlockIndex].fill(block_index);
  warp.registers[kBlockThreads].fill(launch.threads);
  warp.registers[kGridBlocks].fill(launch.blocks);
  warp.local.assign(kWarpLanes * warp.block.code.local_bytes, std::byte{kRubbish});
}

}  // namespace

std::optional<Fault> RunGrid(const Code& code, const Launch& launch, const GlobalMemory& memory,
                             Counts* counts) try {
  Block block{code, std::vector<std::byte>(code.parameter_bytes), memory,
              SharedMemory(code.shared_bytes + launch.shared_bytes), counts};
  for (size_t i = 0; i < code.parameters.size(); ++i) {
    const auto [offset, bytes] = code.parameters[i];
    std::memcpy(&block.parameters[offset], launch.arguments[i], bytes);
  }

  // They take megabytes, so a thread keeps them. What one grid leaves is the next one's rubbish.
  thread_local std::vector<Register> registers;
  const int warp_count = CeilDiv(launch.threads, kWarpLanes);
  registers.resize(std::max<size_t>(registers.size(), warp_count * code.registers));
  for (int i = 0; i < warp_count; ++i) {
    block.warps.push_back({block, i, &registers[i * code.registers]});
  }
  std::vector<Paths> paths(block.warps.begin(), block.warps.end());

  // CUB's blocks wait for those with lower numbers.
  for (uint32_t index = 0; index < launch.blocks; ++index) {
    block.shared.FillWithRubbish();
    for (Warp& warp : block.warps) {
      StartWarp(warp, launch, index);
      paths[warp.index].Start();
    }
    RunBlock(block, paths);
  }
  return std::nullopt;
} catch (const Fault& fault) {
  return fault;
}

}  // namespace tensift::ptx
