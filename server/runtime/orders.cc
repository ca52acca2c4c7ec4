#include "server/runtime/orders.h"

#include <atomic>
#include <utility>

#include "server/runtime/sync_wait.h"

namespace tensift::runtime {
namespace {

using Purpose = store::Claim::Purpose;

// `Self` has the stages, and `Outcome` is what it answers with.
template <class Self, class Outcome>
class Staged : public Errand, public std::enable_shared_from_this<Self> {
 public:
  using Stage = void (Self::*)();

  void Begin(Stage first) { order_.threads.Submit(lane_, WorkFor(first), &owner_); }

  void Cancel() override {
    if (Phase open = Phase::kOpen; !phase_.compare_exchange_strong(open, Phase::kCancelled)) return;
    claim_.Cancel();
    order_.threads.Hasten(owner_);
    sync_->Cancel();
  }

  Wait waits_for() const override { return waits_for_; }

 protected:
  // Runs `stage` once the claim has what `ask` asks of it.
  void After(const auto& ask, Stage stage) {
    waits_for_ = Wait::kTensor;
    const auto later = [self = this->shared_from_this(), stage] {
      self->waits_for_ = Wait::kDisk;
      self->order_.threads.SubmitFirst(self->lane_, self->WorkFor(stage), &self->owner_);
      if (self->phase_ == Phase::kCancelled) self->order_.threads.Hasten(self->owner_);
    };
    if (ask(later)) Run(stage);
  }

  void AfterTurn(Stage stage) {
    After([this](const auto& later) { return claim_.Request(Purpose::kUpdate, /*work=*/0, later); },
          stage);
  }

  // From now on it cannot be cancelled.
  absl::Status Seal() {
    Phase open = Phase::kOpen;
    if (!phase_.compare_exchange_strong(open, Phase::kSealed)) return CallerGone();
    return order_.still_wanted();
  }

  void End(absl::StatusOr<Outcome> outcome) {
    claim_.Release();
    const bool wrote = outcome.ok();
    auto reply = [outcome = std::move(outcome),
                  answer = std::move(answer_)](absl::Status synced) mutable {
      synced.ok() ? answer(std::move(outcome)) : answer(std::move(synced));
    };
    sync_->Begin(order_.data_dir, order_.data_dir.TicketOf(order_.key), wrote, std::move(reply));
  }

  const Order order_;
  store::Claim claim_;

 private:
  friend Self;

  enum class Phase { kOpen, kCancelled, kSealed };

  Staged(Order order, Workers::Lane lane, Answer<Outcome> answer)
      : order_(std::move(order)),
        claim_(order_.store.locks(), {{order_.key, store::Access::kWrite}}),
        owner_{order_.party},
        lane_(lane),
        answer_(std::move(answer)) {}

  Workers::Work WorkFor(Stage stage) {
    return [self = this->shared_from_this(), stage](int) { self->Run(stage); };
  }

  void Run(Stage stage) {
    waits_for_ = Wait::kDisk;
    phase_ == Phase::kCancelled ? End(CallerGone()) : (static_cast<Self*>(this)->*stage)();
  }

  Workers::Owner owner_;
  const Workers::Lane lane_;
  Answer<Outcome> answer_;
  const std::shared_ptr<SyncWait> sync_ = std::make_shared<SyncWait>();
  std::atomic<Phase> phase_ = Phase::kOpen;
  std::atomic<Wait> waits_for_ = Wait::kDisk;
};

class Save : public Staged<Save, Resident> {
 public:
  Save(Order order, Answer<Resident> answer)
      : Staged(std::move(order), Workers::Lane::kBulk, std::move(answer)) {}

  void Fold() {
    const auto folded = archive_.Fold(order_.key, order_.still_wanted);
    if (!folded.ok()) return End(folded.status());
    folded->has_value() ? End(**folded) : AfterTurn(&Save::Write);
  }

 private:
  void Write() { End(archive_.SaveFromMemory(order_.key, claim_, order_.still_wanted)); }

  store::Archive archive_{order_.store, order_.data_dir};
};

class Delete : public Staged<Delete, store::Store::Held> {
 public:
  Delete(Order order, std::optional<int64_t> if_version, Answer<store::Store::Held> answer)
      : Staged(std::move(order), Workers::Lane::kExpress, std::move(answer)),
        if_version_(if_version) {}

  void Queue() { AfterTurn(&Delete::Check); }

 private:
  void AfterLongQueries(Stage stage) {
    After([this](const auto& later) { return claim_.Outlast(later); }, stage);
  }

  void Check() {
    const absl::StatusOr<store::Entry> entry = order_.store.Find(order_.key);
    const absl::Status status =
        entry.ok() ? store::CheckVersion(order_.key, &*entry, if_version_) : entry.status();
    status.ok() ? AfterLongQueries(&Delete::Commit) : End(status);
  }

  // Queries may begin while the disk works, and must then be outlasted as well.
  void Commit() {
    if (const absl::Status sealed = Seal(); !sealed.ok()) return End(sealed);
    store::Journal* const journal = order_.data_dir.journal();
    if (journal == nullptr || !journal->Has(order_.key)) return Erase();
    const std::optional<store::Row> row = journal->rows().Find(order_.key);
    had_file_ = row && row->base.has_file();
    claim_.AdmitQueries();
    const absl::Status deleted = store::DataDir::Blame(journal->Delete({order_.key}));
    deleted.ok() ? AfterLongQueries(&Delete::Erase) : End(deleted);
  }

  void Erase() {
    claim_.ExcludeAndWait();
    store::Store::Held held = order_.store.Erase(order_.key);
    claim_.Release();
    // The caller may need the disk's room at once. If this fails, it is tried again later.
    if (had_file_) order_.data_dir.journal()->FinishChores().IgnoreError();
    End(std::move(held));
  }

  const std::optional<int64_t> if_version_;
  bool had_file_ = false;
};

}  // namespace

std::shared_ptr<Errand> BeginSave(Order order, Answer<Resident> answer) {
  const auto save = std::make_shared<Save>(std::move(order), std::move(answer));
  save->Begin(&Save::Fold);
  return save;
}

std::shared_ptr<Errand> BeginDelete(Order order, std::optional<int64_t> if_version,
                                    Answer<store::Store::Held> answer) {
  const auto deletion = std::make_shared<Delete>(std::move(order), if_version, std::move(answer));
  deletion->Begin(&Delete::Queue);
  return deletion;
}

}  // namespace tensift::runtime
