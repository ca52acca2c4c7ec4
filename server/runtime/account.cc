#include "server/runtime/account.h"

#include <algorithm>
#include <utility>

#include "core/base/error.h"
#include "core/base/units.h"
#include "server/runtime/pool.h"

namespace tensift::runtime {

struct Account::Ledger {
  void Return(int64_t bytes) {
    std::unique_lock lock(mutex);
    held -= bytes;
    if (open) {
      spare += bytes;
      return;
    }
    lock.unlock();
    budget.Release(bytes);
  }

  Budget& budget;
  std::mutex mutex;
  // Guarded by mutex.
  int64_t spare = 0;  // Reserved and not allocated.
  int64_t held = 0;
  int64_t peak = 0;
  int64_t wanted = 0;  // In all, when it last fell short.
  bool open = true;
};

Account::Account(Device& device, Allocator& memory, int64_t reserved)
    : device_(device), memory_(&memory), ledger_(new Ledger{device.budget(), {}, reserved}) {}

Account::~Account() {
  std::unique_lock lock(ledger_->mutex);
  ledger_->open = false;
  const int64_t spare = ledger_->spare;
  lock.unlock();
  ledger_->budget.Release(spare);
}

absl::StatusOr<Buffer> Account::Allocate(int64_t bytes) {
  const int64_t size = Footprint(bytes);
  {
    const std::lock_guard lock(ledger_->mutex);
    const int64_t lacking = std::max<int64_t>(size - ledger_->spare, 0);
    if (lacking > 0 && !ledger_->budget.TryReserve(lacking)) {
      const int64_t total = ledger_->held + size;
      if (total > device_.capacity()) return device_.PastCapacity(total);
      ledger_->wanted = total;
      return Error(Reason::kOverloaded, "the request needs ", FormatBytes(lacking), " more on ",
                   device_.name(), ", which other requests hold; try again later");
    }
    ledger_->spare += lacking - size;
    ledger_->held += size;
    ledger_->peak = std::max(ledger_->peak, ledger_->held);
  }
  absl::StatusOr<Buffer> buffer = memory_->Allocate(bytes);
  if (!buffer.ok()) {
    ledger_->Return(size);
    return buffer;
  }
  std::byte* const data = buffer->data();
  auto free = [ledger = ledger_, memory = *std::move(buffer), size](std::byte*) mutable {
    memory = {};
    ledger->Return(size);
  };
  return Buffer({data, std::move(free)}, bytes);
}

bool Account::fell_short() const {
  const std::lock_guard lock(ledger_->mutex);
  return ledger_->wanted > 0;
}

void Account::AwaitShortfall(const void* caller, Clock::time_point deadline,
                             Budget::Decided decided) {
  std::unique_lock lock(ledger_->mutex);
  const int64_t held = ledger_->held;
  const int64_t bytes = std::exchange(ledger_->wanted, 0) - held;
  const int64_t spare = std::exchange(ledger_->spare, 0);
  lock.unlock();
  auto credit = [ledger = ledger_, bytes,
                 decided = std::move(decided)](absl::Status status) mutable {
    if (status.ok()) {
      const std::lock_guard credited(ledger->mutex);
      ledger->spare += bytes;
    }
    decided(std::move(status));
  };
  ledger_->budget.Resume(caller, bytes, held, spare, deadline, std::move(credit));
}

int64_t Account::peak_bytes() const {
  const std::lock_guard lock(ledger_->mutex);
  return ledger_->peak;
}

}  // namespace tensift::runtime
