// Lends a client's shared memory to its server, one call at a time. See docs/shared-memory.md.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "client/cpp/arena.h"
#include "core/program/program.h"
#include "core/program/sharing.h"

namespace tensift {

// As an allocator it gives shared memory where that pays, or else the heap's. Safe on any thread.
class Lender : public Allocator {
 public:
  // The connection by which the server has the arena.
  class Link;

  // What one RPC uses.
  struct Loan {
    Sharing sharing;
    std::vector<Buffer> copies;  // Of the inputs that lay elsewhere.
    Buffer room;
    std::shared_ptr<Link> link;
  };

  // With an `address` that has no socket for shared memory, it lends nothing.
  explicit Lender(std::string address) : address_(std::move(address)) {}
  ~Lender() override;

  absl::StatusOr<Buffer> Allocate(int64_t bytes) override;
  bool Holds(const Buffer& bytes);

  // Nothing if the server does not have the memory, or there is too little.
  std::optional<Loan> Lend(const TensorMap& inputs, int64_t room_bytes);

  // Gives the outputs that the server has written to the room buffers from `allocator`. If that is
  // this lender they stay where they are.
  absl::Status Collect(const Loan& loan, const OffsetMap& in_room, TensorMap& outputs,
                       Allocator& allocator);

  // For an RPC that ended with no word from the server, which may still be running it. After this
  // it cannot commit, and its room stays taken until the server has let go.
  void Recall(const Loan& loan);

 private:
  // These need mutex_.
  const std::shared_ptr<Arena>& arena();
  std::shared_ptr<Link> Attach();

  const std::string address_;
  std::mutex mutex_;
  // Guarded by mutex_.
  std::optional<std::shared_ptr<Arena>> arena_;  // Set once, at the first need.
  std::shared_ptr<Link> link_;
};

}  // namespace tensift
