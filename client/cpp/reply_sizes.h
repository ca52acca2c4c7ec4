// How large a reply is likely to be, from those to the earlier requests of its *form*: the same
// text, kinds of steps and resident tensors, and inputs of about the same size.
#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <unordered_map>

#include "core/program/program.h"

namespace tensift {

uint64_t FormOf(const Program& program);

// Safe on any thread.
class ReplySizes {
 public:
  std::optional<int64_t> Expected(uint64_t form) const;
  // A large reply fades by an eighth with each smaller one.
  void Note(uint64_t form, int64_t bytes);

 private:
  mutable std::mutex mutex_;
  std::unordered_map<uint64_t, int64_t> by_form_;  // Guarded by mutex_.
};

}  // namespace tensift
