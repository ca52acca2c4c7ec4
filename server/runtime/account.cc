#include "server/runtime/account.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "core/base/error.h"
#include "core/base/units.h"
#include "server/runtime/pool.h"

namespace tensift::runtime {

struct Account::Ledger {
  // Reserved and not allocated. Needs mutex, and an open ledger.
  int64_t spare() const { return stake.held() - held - aside; }

  void Return(int64_t bytes) {
    std::unique_lock lock(mutex);
    held -= bytes;
    if (open) return;
    lock.unlock();
    stake.Release(bytes);
  }

  Budget::Stake stake;
  std::mutex mutex;
  // Guarded by mutex.
  int64_t held = 0;
  int64_t aside = 0;
  int64_t peak = 0;
  int64_t wanted = 0;  // In all, when it last fell short.
  bool open = true;
};

// Bytes that a ledger holds for as long as this lives.
class Account::Charge {
 public:
  Charge(std::shared_ptr<Ledger> ledger, int64_t bytes)
      : ledger_(std::move(ledger)), bytes_(bytes) {}
  Charge(Charge&&) = default;
  ~Charge() {
    if (ledger_) ledger_->Return(bytes_);
  }

 private:
  std::shared_ptr<Ledger> ledger_;
  int64_t bytes_;
};

struct Account::Holding {
  void operator()(const std::byte* /*first_address*/) {
    memory = {};
    charges.clear();
  }

  Buffer memory;
  absl::InlinedVector<Charge, 1> charges;  // One more for each time that it has grown.
};

Account::Account(Device& device, Allocator& memory, Party party, Budget::Evict evict)
    : device_(device),
      memory_(&memory),
      ledger_(new Ledger{Budget::Stake(device.budget(), party, std::move(evict))}) {}

Account::~Account() {
  Close();
  ledger_->stake.Release(ledger_->aside);
  ledger_->stake.Disown();
}

bool Account::Reserve(int64_t bytes, int64_t aside, Clock::time_point deadline,
                      Budget::Decided decided) {
  ledger_->aside = aside;
  return ledger_->stake.Reserve(bytes + aside, deadline, std::move(decided));
}

void Account::Withdraw() { ledger_->stake.Withdraw(); }

void Account::Close() {
  std::unique_lock lock(ledger_->mutex);
  if (!std::exchange(ledger_->open, false)) return;
  ledger_->aside = std::min(ledger_->aside, ledger_->stake.held());  // It may have been refused.
  const int64_t spare = ledger_->spare();
  lock.unlock();
  ledger_->stake.Release(spare);
}

absl::StatusOr<Buffer> Account::Allocate(int64_t bytes) {
  ASSIGN_OR_RETURN(Charge charge, Take(Footprint(bytes)));
  ASSIGN_OR_RETURN(Buffer memory, memory_->Allocate(bytes));
  return Charged(std::move(memory), std::move(charge), bytes);
}

absl::StatusOr<Buffer> Account::Borrow(Buffer memory) {
  const int64_t bytes = memory.size();
  ASSIGN_OR_RETURN(Charge charge, Take(Footprint(bytes)));
  return Charged(std::move(memory), std::move(charge), bytes);
}

Buffer Account::Charged(Buffer memory, Charge charge, int64_t bytes) {
  Holding holding{std::move(memory)};
  holding.charges.push_back(std::move(charge));
  std::byte* const data = holding.memory.data();
  return Buffer({data, std::move(holding)}, bytes);
}

int64_t Account::CapacityOf(const Buffer& buffer) {
  const Holding* const holding = buffer.deleter<Holding>();
  if (holding == nullptr) return 0;
  return Pool::IsMapped(holding->memory) ? std::numeric_limits<int64_t>::max()
                                         : holding->memory.size();
}

absl::StatusOr<store::Lengthening> Account::PrepareToLengthen(const Buffer& buffer, int64_t bytes) {
  Holding& holding = *buffer.deleter<Holding>();
  const int64_t more = Footprint(bytes) - Footprint(holding.memory.size());
  if (more <= 0) return [longer = buffer.Part(0, bytes)] { return longer; };
  ASSIGN_OR_RETURN(Charge charge, Take(more));
  ASSIGN_OR_RETURN(store::Lengthening move, Pool::PrepareToLengthen(holding.memory, bytes));
  return [buffer, bytes, &holding, charge = std::move(charge),
          move = std::move(move)]() mutable -> absl::StatusOr<Buffer> {
    ASSIGN_OR_RETURN(holding.memory, std::move(move)());
    holding.charges.push_back(std::move(charge));
    return buffer.At(holding.memory.data(), bytes);
  };
}

absl::StatusOr<Account::Charge> Account::Take(int64_t bytes) {
  const std::lock_guard lock(ledger_->mutex);
  const int64_t lacking = std::max<int64_t>(bytes - ledger_->spare(), 0);
  if (lacking > 0 && !ledger_->stake.TryReserve(lacking)) {
    const int64_t total = ledger_->held + bytes;
    if (total + ledger_->aside > device_.capacity())
      return device_.PastCapacity(total + ledger_->aside);
    ledger_->wanted = total;
    return Error(Reason::kOverloaded, "the request needs ", FormatBytes(lacking), " more on ",
                 device_.name(), ", which other requests hold; try again later, or raise ",
                 device_.budget().flag());
  }
  ledger_->held += bytes;
  ledger_->peak = std::max(ledger_->peak, ledger_->held);
  return Charge(ledger_, bytes);
}

bool Account::fell_short() const {
  const std::lock_guard lock(ledger_->mutex);
  return ledger_->wanted > 0;
}

void Account::AwaitShortfall(Clock::time_point deadline, Budget::Decided decided) {
  std::unique_lock lock(ledger_->mutex);
  const int64_t bytes = std::exchange(ledger_->wanted, 0) - ledger_->held;
  const int64_t spare = ledger_->spare();
  lock.unlock();
  ledger_->stake.Resume(bytes, spare, deadline, std::move(decided));
}

int64_t Account::reserved_bytes() const { return ledger_->stake.held(); }

int64_t Account::peak_bytes() const {
  const std::lock_guard lock(ledger_->mutex);
  return ledger_->peak;
}

}  // namespace tensift::runtime
