// The stages of a job that writes, from its computed patches to its commit.

#include <utility>

#include "absl/cleanup/cleanup.h"
#include "core/base/error.h"
#include "server/runtime/job.h"

namespace tensift::runtime {
namespace {

// How often a commit may step back to spill pieces for exports.
constexpr int kMostStepsBack = 2;

// Adds the time that it lives to `total`.
auto Timing(Clock::duration& total) {
  return absl::Cleanup([&total, start = Clock::now()] { total += Clock::now() - start; });
}

}  // namespace

void Job::Outlast(Workers& threads, int worker) {
  AfterClaim([this](auto woken) { return claim_.Outlast(std::move(woken)); }, threads,
             commit_lane(), &Job::Exclude, worker);
}

void Job::Record(int worker) {
  if (const absl::Status status = WriteRecording(worker); !status.ok()) return End(status);
  Outlast(device_.scribes(), worker);
}

void Job::Spill(int worker) {
  SpillPieces();
  Outlast(device_.scribes(), worker);
}

// Queries now wait for this job, so it must not then wait for a thread or for the journal, behind
// unrelated work. The short queries that it waits for can run on the express worker.
void Job::Exclude(int worker) {
  if (cancelled_) return End(CallerGone());
  if (attempt_->recording) {
    attempt_->recording->TakeTurn();
  } else if (commit_lane() == Workers::Lane::kExpress) {
    return AfterClaim([this](auto woken) { return claim_.Exclude(std::move(woken)); },
                      device_.workers(), Workers::Lane::kExpress, &Job::Commit, worker);
  }
  claim_.ExcludeAndWait();
  Commit(worker);
}

void Job::Commit(int worker) {
  if (cancelled_) return End(CallerGone());
  const Workers::Lane before = lane();
  pinned_bytes_ = attempt_->transaction.FindPinnedPieces(attempt_->patches);
  if (before == Workers::Lane::kExpress && lane() != before) {
    Retreat();
    return Enqueue();
  }
  // No query or other commit should wait while pieces go to the disk for an export. But exports
  // that begin one after another must not keep the write from landing.
  if (const auto pieces = std::ssize(attempt_->transaction.FindPiecesToSpill(attempt_->patches));
      pieces > 0 && attempt_->steps_back++ < kMostStepsBack) {
    if (attempt_->recording) attempt_->recording->YieldTurn();
    return GoToScribes(pieces * kChunkBytes, &Job::Spill);
  }
  if (const absl::Status status = Seal(); !status.ok()) return End(status);
  const absl::Status patched = MakePatches(worker);
  if (patched.ok()) return End(Conclude());
  if (!attempt_->recording && plan_.appends().empty()) return End(patched);
  // The disk has the write, or a tensor has moved, so the store must not go on as it was.
  attempt_->transaction.Spoil(attempt_->patches);
  attempt_->transaction.Commit();
  End(store::InDoubt(patched));
}

// `bytes` are those that the stage writes beyond the patches' own.
void Job::GoToScribes(int64_t bytes, Stage stage) {
  claim_.AdmitQueries();
  Queue(device_.scribes(), bytes > kExpressWorkBytes ? Workers::Lane::kBulk : commit_lane(), stage);
}

absl::Status Job::WriteRecording(int worker) {
  const auto timing = Timing(worked_);
  RETURN_IF_ERROR(MayGoOn());
  ops::Context context = OutsideBudget(worker);
  absl::Status status = attempt_->recording->Write(context, [this] { return MayGoOn(); });
  status.Update(context.Wait());
  if (!status.ok() || lane() == Workers::Lane::kExpress) return status;
  // Other commits would wait for these copies later on. Few are left for then.
  attempt_->transaction.FindPinnedPieces(attempt_->patches);
  return attempt_->transaction.SavePinnedPieces(account_);
}

// It stops early only for a job that will not commit.
void Job::SpillPieces() {
  const auto timing = Timing(worked_);
  for (const auto& [pin, piece] : attempt_->transaction.FindPiecesToSpill(attempt_->patches)) {
    if (!cancelled_) pin->Spill(piece);
  }
}

// Everything that can refuse the request comes before the first patch.
absl::Status Job::Seal() {
  attempt_->transaction.BeginToLand();
  SpillPieces();
  const auto timing = Timing(worked_);
  RETURN_IF_ERROR(attempt_->transaction.SavePinnedPieces(account_));
  if (cancelled_) return CallerGone();
  if (before_commit_) RETURN_IF_ERROR(before_commit_(attempt_->response.reply.outputs));
  if (attempt_->recording) RETURN_IF_ERROR(attempt_->recording->Commit());
  sealed_ = true;
  return absl::OkStatus();
}

absl::Status Job::MakePatches(int worker) {
  const auto timing = Timing(worked_);
  if (!has_patches()) return absl::OkStatus();

  ops::Context context = OutsideBudget(worker);
  if (const auto& writes = attempt_->patches.writes(); !writes.empty()) {
    StreamOf(worker).LaunchTogether(writes);
    RETURN_IF_ERROR(context.Wait());
  }
  absl::Status status = attempt_->transaction.FinishAppends(context);
  if (!plan_.appends().empty()) status.Update(context.Wait());
  return status;
}

// For a few small buffers, so that a request which has computed its writes never waits for memory.
ops::Context Job::OutsideBudget(int worker) {
  kernels::Stream& stream = StreamOf(worker);
  return {stream, Heap(), device_.is_gpu() ? *stream.device_memory() : Heap()};
}

// An append counts as one.
bool Job::has_patches() const {
  return !attempt_->patches.writes().empty() || !plan_.appends().empty();
}

Workers::Lane Job::commit_lane() const { return has_patches() ? lane() : Workers::Lane::kExpress; }

}  // namespace tensift::runtime
