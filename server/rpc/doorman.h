// Checks tokens, and slows down a host that guesses them.
//
// Delaying only refusals would stop nobody, since a quick answer would then give the right guess
// away. So once a host has sent many wrong tokens, each of its calls waits before it is checked,
// unless that host has used its token before. Honest callers behind the same address go on.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "server/rpc/task.h"
#include "server/rpc/tokens.h"
#include "server/runtime/errand.h"

namespace tensift::rpc {

// Safe on any thread. `header` is always the value of an `authorization` header.
class Doorman {
 public:
  // Until this is called, every caller gets in, and has no name.
  void SetTokens(Tokens tokens);

  absl::StatusOr<Identity> Authenticate(std::string_view header) const;

  // Whether the call must Wait before anything shows what Authenticate has said of it.
  bool Suspects(std::string_view host, std::string_view header,
                const absl::StatusOr<Identity>& identity) const;
  // Ends after a second, even for a call that is over, so that giving up saves a guesser no time.
  Await<bool> Wait();
  void NoteGuess(std::string_view host, std::string_view header);
  // For a call that has been let in.
  void NoteCaller(std::string_view host, const Identity& identity);

  // Call it often.
  void Tick();

 private:
  struct Guesses {
    int count = 0;
    runtime::Clock::time_point last;
  };
  struct Waiting {
    runtime::Clock::time_point until;
    Callback<bool> then;
  };

  mutable std::mutex mutex_;
  // Guarded by mutex_. Hosts are known by their hashes.
  std::shared_ptr<const Tokens> tokens_;
  std::map<size_t, Guesses> guesses_;
  std::set<std::pair<size_t, uint64_t>> known_;  // Each host with its callers.
  std::deque<Waiting> waiting_;
};

}  // namespace tensift::rpc
