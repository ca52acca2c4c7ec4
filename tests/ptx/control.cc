// The instructions by which threads branch, wait for each other and trade values.
#include <string>

#include "tests/ptx/opcodes.h"
#include "tests/ptx/warp.h"

namespace tensift::ptx {
namespace {

void Nothing(Warp&, const Instruction&, Lanes) {}

void Exit(Warp& warp, const Instruction&, Lanes lanes) { warp.live &= ~lanes; }

// Those that meet with `lane`.
Lanes Members(const Warp& warp, const Instruction& meeting, Lanes lanes, int lane) {
  const Register& masks = warp.Read(meeting.operands.back());
  const Lanes members = masks[lane] & lanes;
  if (members >> lane & 1 && (masks[std::countr_zero(members)] & lanes) == members) return members;
  throw Fault{cudaErrorIllegalInstruction,
              "a lane's mask lacks it, or differs from another member's"};
}

// Only a sync of the whole warp is known to order its uses of shared memory.
void SyncWarp(Warp& warp, const Instruction& sync, Lanes lanes) {
  warp.syncs += Members(warp, sync, lanes, std::countr_zero(lanes)) == warp.live;
}

// `outcome` gets the members that voted true, and all members.
template <auto outcome>
void Vote(Warp& warp, const Instruction& vote, Lanes lanes) {
  const Lanes trues = warp.Where(vote.operands[1]);
  Register out;
  ForEachLane(lanes, [&](int lane) {
    const Lanes members = Members(warp, vote, lanes, lane);
    out[lane] = outcome(trues & members, members);
  });
  warp.Write(vote.operands[0], out, lanes);
}

enum class Toward { kUp, kDown, kButterfly, kIndex };

// shfl value[|found], offer, step, bounds, members
template <Toward toward>
void Shuffle(Warp& warp, const Instruction& shuffle, Lanes lanes) {
  const Operand* const inputs = shuffle.operands.end() - 4;
  Register values;
  Register found;
  ForEachLane(lanes, [&](int lane) {
    const int step = warp.Read(inputs[1])[lane] & 31;
    const uint64_t bounds = warp.Read(inputs[2])[lane];
    const int segment = bounds >> 8 & 31;
    const int last = (lane & segment) | (bounds & 31 & ~segment);
    int source = (lane & segment) | (step & ~segment);
    if (toward == Toward::kUp) source = lane - step;
    if (toward == Toward::kDown) source = lane + step;
    if (toward == Toward::kButterfly) source = lane ^ step;
    found[lane] = toward == Toward::kUp ? source >= last : source <= last;
    if (!found[lane]) source = lane;
    const bool offered = Members(warp, shuffle, lanes, lane) >> source & 1;
    values[lane] = offered ? warp.Read(inputs[0])[source] : uint32_t{kRubbish} * 0x01010101;
  });
  warp.Write(shuffle.operands[0], values, lanes);
  if (shuffle.operands.size() == 6) warp.Write(shuffle.operands[1], found, lanes);
}

// bar.red.or.pred any, barrier, predicate
void AnyInBlock(Warp& warp, const Instruction& barrier, Lanes lanes) {
  Lanes trues = 0;
  for (const Warp& other : warp.block.warps) trues |= other.Where(barrier.operands[2]) & other.live;
  Register any;
  any.fill(trues != 0);
  warp.Write(barrier.operands[0], any, lanes);
}

}  // namespace

void DefineControl(Opcodes& opcodes) {
  opcodes["bra _"] = opcodes["bra.uni _"] = {Nothing, Flow::kBranch};
  opcodes["ret"] = opcodes["exit"] = {Exit, Flow::kExit};
  // Only one warp runs at a time, and its writes are seen at once.
  opcodes["membar.cta"] = opcodes["nanosleep.u32 _"] = {Nothing};

  opcodes["bar.sync _"] = {Nothing, Flow::kBarrier};
  opcodes["bar.red.or.pred _,_,_"] = {AnyInBlock, Flow::kBarrier};

  const auto meeting = [&](const std::string& key, decltype(Meaning::run) run) {
    opcodes[key] = {run, Flow::kMeeting};
  };
  meeting("bar.warp.sync _", SyncWarp);
  constexpr auto kBallot = [](Lanes trues, Lanes) { return trues; };
  meeting("vote.sync.ballot.b32 _,_,_", Vote<kBallot>);
  meeting("vote.ballot.sync.b32 _,_,_", Vote<kBallot>);
  meeting("vote.sync.any.pred _,_,_", Vote<[](Lanes trues, Lanes) { return trues != 0; }>);
  meeting("vote.sync.all.pred _,_,_", Vote<[](Lanes trues, Lanes all) { return trues == all; }>);
  for (const std::string operands : {" _,_,_,_,_", " _|_,_,_,_,_"}) {
    meeting("shfl.sync.up.b32" + operands, Shuffle<Toward::kUp>);
    meeting("shfl.sync.down.b32" + operands, Shuffle<Toward::kDown>);
    meeting("shfl.sync.bfly.b32" + operands, Shuffle<Toward::kButterfly>);
    meeting("shfl.sync.idx.b32" + operands, Shuffle<Toward::kIndex>);
  }
}

}  // namespace tensift::ptx
