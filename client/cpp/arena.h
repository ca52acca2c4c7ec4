// A client's shared memory, and which parts of it are in use.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <thread>

#include "core/files/descriptor.h"
#include "core/tensor/buffer.h"

namespace tensift {

// One sparse file. Fresh pages cost several times a copy, so they are kept for the next block, and
// go back to the system after five to ten idle seconds. Safe on any thread.
class Arena : public std::enable_shared_from_this<Arena> {
 public:
  enum class Use {
    kCallers,
    kTransit,  // Such blocks double what a call holds, so together they have a limit.
  };

  // Null if this process cannot have one.
  static std::shared_ptr<Arena> Create();

  const Descriptor& file() const { return *file_; }
  // Gives back its thread, its file and each page that no block needs. Use only the blocks after
  // it.
  void Close();

  // A *block* of uninitialised bytes, which keeps the arena alive.
  std::optional<Buffer> Take(int64_t bytes, Use use);
  // Makes a block the caller's, and frees all but its first `bytes`.
  void HandOver(const Buffer& block, int64_t bytes);
  // Keeps a block's bytes from other uses, even once it is dropped, until `is_free` says so.
  void HoldBack(const Buffer& block, std::function<bool()> is_free);

  // Where the bytes start, if they lie in the arena.
  std::optional<int64_t> OffsetOf(const Buffer& bytes) const;

 private:
  struct Block {
    int64_t bytes;
    Use use;
    std::function<bool()> is_free = [] { return true; };
    bool is_dropped = false;
  };

  Arena(Descriptor file, Buffer memory);

  // A forked child has neither the pages nor the trimmer, so it leaves all as it is.
  bool is_inherited() const { return getpid() != owner_; }
  void Trim();
  // Returns the pages that lie wholly in the range to the system.
  void Free(int64_t start, int64_t end) const;

  // These need mutex_. A `page` is the number of a huge one.
  bool Populate(int64_t page);
  bool IsInUse(int64_t page) const;
  void FreeDropped();

  const pid_t owner_ = getpid();
  std::optional<Descriptor> file_;  // Until Close.
  const Buffer memory_;

  std::mutex mutex_;
  // Guarded by mutex_.
  std::map<int64_t, Block> blocks_;  // By offset.
  std::set<int64_t> populated_;
  std::set<int64_t> idle_;  // Those that no block has used since before the last trim.

  std::jthread trimmer_;
};

}  // namespace tensift
