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
class Account : public Allocator {
 public:
  // Takes over `reserved` bytes of the device's budget. `memory` supplies the buffers.
  Account(Device& device, Allocator& memory, int64_t reserved);
  Account(const Account&) = delete;
  Account& operator=(const Account&) = delete;
  ~Account() override;

  absl::StatusOr<Buffer> Allocate(int64_t bytes) override;

  int64_t peak_bytes() const;

 private:
  struct Ledger;

  Device& device_;
  Allocator& memory_;
  const std::shared_ptr<Ledger> ledger_;
};

// Charges each buffer to a device's budget on its own, for memory that belongs to no request.
class Overhead : public Allocator {
 public:
  Overhead(Device& device, Allocator& memory) : device_(device), memory_(memory) {}

  absl::StatusOr<Buffer> Allocate(int64_t bytes) override {
    return Account(device_, memory_, 0).Allocate(bytes);
  }

 private:
  Device& device_;
  Allocator& memory_;
};

}  // namespace tensift::runtime
