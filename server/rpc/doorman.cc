#include "server/rpc/doorman.h"

#include <vector>

#include "absl/hash/hash.h"

namespace tensift::rpc {
namespace {

constexpr int kFreeGuesses = 10;
constexpr std::chrono::seconds kDelay(1);
// How long a host must go without a wrong token to be trusted again.
constexpr std::chrono::minutes kProbation(1);
// Of each table. While that of guesses is full, every host is suspect.
constexpr size_t kMostEntries = 1 << 14;

}  // namespace

void Doorman::SetTokens(Tokens tokens) {
  const std::lock_guard lock(mutex_);
  tokens_ = std::make_shared<const Tokens>(std::move(tokens));
}

absl::StatusOr<Identity> Doorman::Authenticate(std::string_view header) const {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const Tokens> tokens = tokens_;
  lock.unlock();
  return tokens ? tokens->Authenticate(header) : Identity();
}

bool Doorman::Suspects(std::string_view host, std::string_view header,
                       const absl::StatusOr<Identity>& identity) const {
  if (header.empty()) return false;
  const size_t key = absl::HashOf(host);
  const std::lock_guard lock(mutex_);
  const auto found = guesses_.find(key);
  const bool has_guessed = found != guesses_.end() && found->second.count >= kFreeGuesses;
  return (has_guessed || guesses_.size() >= kMostEntries) &&
         !(identity.ok() && known_.contains({key, identity->number}));
}

Await<bool> Doorman::Wait() {
  return Await<bool>([this](Callback<bool> then) {
    const std::lock_guard lock(mutex_);
    waiting_.push_back({runtime::Clock::now() + kDelay, std::move(then)});
  });
}

void Doorman::NoteGuess(std::string_view host, std::string_view header) {
  if (header.empty()) return;
  const size_t key = absl::HashOf(host);
  const std::lock_guard lock(mutex_);
  if (guesses_.size() >= kMostEntries && !guesses_.contains(key)) return;
  Guesses& guesses = guesses_[key];
  guesses = {std::min(guesses.count + 1, kFreeGuesses), runtime::Clock::now()};
}

void Doorman::NoteCaller(std::string_view host, const Identity& identity) {
  const std::lock_guard lock(mutex_);
  if (known_.size() >= kMostEntries) known_.clear();
  known_.emplace(absl::HashOf(host), identity.number);
}

void Doorman::Tick() {
  const runtime::Clock::time_point now = runtime::Clock::now();
  std::vector<Callback<bool>> due;
  std::unique_lock lock(mutex_);
  std::erase_if(guesses_,
                [now](const auto& entry) { return now - entry.second.last > kProbation; });
  for (; !waiting_.empty() && waiting_.front().until <= now; waiting_.pop_front()) {
    due.push_back(std::move(waiting_.front().then));
  }
  lock.unlock();
  for (Callback<bool>& then : due) then(true);
}

}  // namespace tensift::rpc
