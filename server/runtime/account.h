#pragma once

#include <cstdint>
#include <memory>
#include <mutex>

#include "core/tensor/buffer.h"
#include "server/runtime/device.h"

namespace tensift::runtime {

// One request's share of a device's budget. It allocates from its reservation, and past that asks
// for more without waiting. Safe on any thread.
//
// Buffers may outlive the account, in a reply or in the store. Each keeps its own bytes reserved
// until it is freed.
class Account : public store::Memory {
 public:
  // `memory` supplies the buffers.
  Account(Device& device, Allocator& memory, Party party = {}, Budget::Evict evict = nullptr);
  Account(const Account&) = delete;
  Account& operator=(const Account&) = delete;
  // Until then, its buffers count against its party.
  ~Account() override;

  // As Budget::Stake's. It also reserves `aside` bytes for the request's program, until its end.
  bool Reserve(int64_t bytes, int64_t aside, Clock::time_point deadline, Budget::Decided decided);
  void Withdraw();
  // Gives back what it has reserved and not allocated. It allocates no more.
  void Close();

  absl::StatusOr<Buffer> Allocate(int64_t bytes) override;
  // The same for bytes that exist already, and are someone else's.
  absl::StatusOr<Buffer> Borrow(Buffer memory);

  // These two take a buffer of any account's.
  static int64_t CapacityOf(const Buffer& buffer);
  absl::StatusOr<store::Lengthening> PrepareToLengthen(const Buffer& buffer,
                                                       int64_t bytes) override;

  // For a request that goes on with another of a GPU's streams.
  void set_memory(Allocator& memory) { memory_ = &memory; }

  // Whether it has refused an allocation because other requests hold the memory.
  bool fell_short() const;
  // Waits until it has reserved all that it would then have held. Free what can be freed first.
  void AwaitShortfall(Clock::time_point deadline, Budget::Decided decided);

  int64_t reserved_bytes() const;
  int64_t peak_bytes() const;

 private:
  struct Ledger;
  class Charge;
  // The deleter of a buffer.
  struct Holding;

  absl::StatusOr<Charge> Take(int64_t bytes);
  static Buffer Charged(Buffer memory, Charge charge, int64_t bytes);

  Device& device_;
  Allocator* memory_;
  const std::shared_ptr<Ledger> ledger_;
};

// Charges each buffer to a device's budget on its own, for memory that belongs to no request.
class Overhead : public Allocator {
 public:
  Overhead(Device& device, Allocator& memory) : device_(device), memory_(memory) {}

  absl::StatusOr<Buffer> Allocate(int64_t bytes) override {
    return Account(device_, memory_).Allocate(bytes);
  }

 private:
  Device& device_;
  Allocator& memory_;
};

}  // namespace tensift::runtime
