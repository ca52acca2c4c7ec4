#include "server/runtime/workers.h"

#include <algorithm>
#include <functional>
#include <system_error>
#include <utility>

namespace tensift::runtime {
namespace {

// Long enough to hide what it costs to give way.
constexpr std::chrono::microseconds kLeastTurn(200);
// Each sleeper keeps a thread's stack. Past the first number for each seat, a connection may begin
// only its first bulk work, and past the second number in all, a caller may.
constexpr int kManySleepersForEachSeat = 8;
constexpr int kTooManySleepers = 512;
constexpr std::chrono::milliseconds kSpareThreadLife(500);
constexpr std::chrono::milliseconds kTidyPeriod(10);
constexpr std::chrono::seconds kCompanyTime(1);

// The system would keep a thread that has a call to answer waiting for milliseconds, at each of the
// call's hops, while long work has every core. Other processes gain by this too, so it is not
// for a lone caller.
void OfferCore() {
  constexpr std::chrono::microseconds kPeriod(400);
  thread_local Clock::time_point last;
  if (Clock::now() - last < kPeriod) return;
  std::this_thread::yield();
  last = Clock::now();
}

}  // namespace

thread_local Workers::Seat* Workers::seat_ = nullptr;

Workers::Workers(const Size& size) : size_(size) {
  const std::lock_guard lock(mutex_);
  int worker = size.first_number;
  for (int i = 0; i < size.express; ++i)
    express_threads_.emplace_back(&Workers::ServeExpress, this, worker++);
  for (int i = 0; i < size.seats(); ++i) {
    if (!AddThread(worker++)) throw std::system_error(EAGAIN, std::generic_category(), "a thread");
  }
}

Workers::~Workers() {
  Lock lock(mutex_);
  stopping_ = true;
  thread_ended_.wait(lock, [this] { return unfinished_ == 0; });
  express_work_.notify_all();
  general_work_.notify_all();
  thread_ended_.wait(lock, [this] { return general_threads_.empty(); });
  lock.unlock();
  if (ended_thread_.joinable()) ended_thread_.join();
}

void Workers::Submit(Lane lane, Work work, const Owner* owner) {
  const std::lock_guard lock(mutex_);
  Enqueue(lane, {std::move(work), owner});
}

void Workers::SubmitFirst(Lane lane, Work work, const Owner* owner, bool keeps_others_out) {
  const std::lock_guard lock(mutex_);
  Enqueue(lane, {std::move(work), owner, keeps_others_out ? Rank::kInTheWay : Rank::kResumed});
}

void Workers::NoteCall(const Party& party) {
  last_connection_ = party.connection;
  last_call_ = Clock::now();
}

void Workers::Hasten(const Owner& owner) {
  const std::lock_guard lock(mutex_);
  Line* const known = rota_.Find(owner.party);
  if (known == nullptr) return;
  Line& line = *known;
  const auto is_own = [&owner](const Batch* batch) { return &batch->owner == &owner; };
  if (const auto batch = std::ranges::find_if(line.batches, is_own); batch != line.batches.end()) {
    if ((*batch)->pieces.stopped()) Stop(**batch, line);
    return;
  }
  for (std::deque<Queued>* queue : {&line.express, &line.bulk}) {
    const auto found = std::ranges::find(*queue, &owner, &Queued::owner);
    if (found == queue->end()) continue;
    Queued queued{std::move(found->work), nullptr};  // It need not wait for its party's turn.
    queue->erase(found);
    --unfinished_;
    queued_express_ -= queue == &line.express;
    return Enqueue(Lane::kExpress, std::move(queued));
  }
}

bool Workers::ParallelFor(const Pieces& pieces, Owner& owner) {
  if (pieces.count == 0) return true;
  Batch batch{pieces, owner};
  const bool has_seat = size_.gives_way && seat_ && seat_->workers == this;
  const bool may_give_way = has_seat && pieces.giving_way != GivingWay::kNever;
  Lock lock(mutex_);
  Line& line = rota_[owner.party];
  ++line.users;
  line.batches.push_back(&batch);
  if (pieces.count > 1 && seats_taken_ < size_.seats()) general_work_.notify_all();
  bool is_standing = false;
  while (batch.next < pieces.count && !batch.is_stopped) {
    if (!may_give_way || is_standing || KeepsTurn() || !FindStandIn()) {
      RunPiece(batch, line, lock);
    } else if (pieces.giving_way == GivingWay::kBySleeping) {
      Sleep(batch, lock);
    } else {
      LeaveSeat();
      is_standing = true;
    }
  }
  batch.finished.wait(lock, [&] { return batch.running == 0; });
  if (is_standing) RetakeSeat();
  --line.users;
  return !batch.is_stopped;
}

void Workers::ServeExpress(int worker) {
  Lock lock(mutex_);
  while (!stopping_ || unfinished_ > 0) {
    if (queued_express_ == 0) {
      ++idle_express_threads_;
      express_work_.wait(lock);
      --idle_express_threads_;
      continue;
    }
    Line& line = *rota_.Next([](const Line& each) { return !each.express.empty(); });
    Seat seat{this, &line, Clock::now()};
    ++line.users;
    --queued_express_;
    RunQueued(line.express, worker, lock);
    Bill(seat);
    --line.users;
  }
}

void Workers::ServeGeneral(int worker, std::list<std::thread>::iterator self) {
  Lock lock(mutex_);
  const auto is_spare = [this] { return std::ssize(general_threads_) - unseated_ > size_.seats(); };
  while (true) {
    if (Line* const line = seats_taken_ < size_.seats() ? NextLine() : nullptr) {
      RunNext(*line, worker, lock);
      continue;
    }
    if (stopping_ && unfinished_ == 0) break;
    if (!is_spare()) {
      general_work_.wait(lock);
    } else if (general_work_.wait_for(lock, kSpareThreadLife) == std::cv_status::timeout &&
               is_spare()) {
      break;
    }
  }
  std::thread earlier = std::exchange(ended_thread_, std::move(*self));
  general_threads_.erase(self);
  OfferSeat();  // It may have been woken for that.
  thread_ended_.notify_all();
  lock.unlock();
  if (earlier.joinable()) earlier.join();
}

void Workers::Enqueue(Lane lane, Queued queued) {
  Line& line = rota_[queued.owner ? queued.owner->party : Party()];
  std::deque<Queued>& queue = lane == Lane::kExpress ? line.express : line.bulk;
  const auto where = std::ranges::upper_bound(queue, queued.rank, std::greater(), &Queued::rank);
  queue.insert(where, std::move(queued));
  ++unfinished_;
  if (lane == Lane::kExpress && ++queued_express_ <= idle_express_threads_) {
    express_work_.notify_one();
  } else {
    OfferSeat();
  }
}

bool Workers::MayBegin(const Line& line) const {
  if (line.bulk.empty()) return false;
  if (const Rank rank = line.bulk.front().rank; rank != Rank::kNew && size_.gives_way) {
    return rank == Rank::kInTheWay || line.begun < 2 * size_.general;
  }
  if (unseated_ >= kTooManySleepers) return begun_.OfCaller(line.party) == 0;
  return line.begun < (unseated_ < kManySleepersForEachSeat * size_.seats() ? size_.general : 1);
}

Workers::Line* Workers::NextLine() {
  return rota_.Next([this](const Line& line) {
    return !line.batches.empty() || !line.express.empty() || MayBegin(line);
  });
}

// Within one party, what may begin goes first, then sleepers take turns, and helping comes last.
void Workers::RunNext(Line& line, int worker, Lock& lock) {
  Seat seat{this, &line, Clock::now()};
  seat_ = &seat;
  ++seats_taken_;
  ++line.users;
  const auto asleep = std::ranges::find(line.batches, true, &Batch::is_asleep);
  if (MayBegin(line)) {
    ++line.begun;
    begun_.Add(line.party, 1);
    RunQueued(line.bulk, worker, lock);
    begun_.Add(line.party, -1);
    --line.begun;
    if (!line.bulk.empty()) OfferSeat();
  } else if (asleep != line.batches.end()) {
    line.batches.splice(line.batches.end(), line.batches, asleep);
    RunPiece(**asleep, line, lock);
  } else if (!line.express.empty()) {
    --queued_express_;
    RunQueued(line.express, worker, lock);
  } else {
    RunPiece(*line.batches.front(), line, lock);
  }
  Bill(seat);
  --line.users;
  --seats_taken_;
  seat_ = nullptr;
}

void Workers::RunQueued(std::deque<Queued>& queue, int worker, Lock& lock) {
  Work work = std::move(queue.front().work);
  queue.pop_front();
  lock.unlock();
  std::exchange(work, nullptr)(worker);
  lock.lock();
  if (--unfinished_ == 0 && stopping_) thread_ended_.notify_all();
}

void Workers::RunPiece(Batch& batch, Line& line, Lock& lock) {
  Owner& owner = batch.owner;
  if (owner.is_sidelined.exchange(false)) {
    owner.sidelined = owner.sidelined.load() + (Clock::now() - batch.sidelined_since);
  }
  if (batch.pieces.stopped()) return Stop(batch, line);
  const int64_t piece = batch.next++;
  if (batch.next == batch.pieces.count) line.batches.remove(&batch);
  ++batch.running;
  const bool offers_core =
      batch.pieces.giving_way == GivingWay::kBySleeping && HasCompany(owner.party);
  lock.unlock();
  batch.pieces.run(piece);
  if (offers_core) OfferCore();
  lock.lock();
  --batch.running;
  WakeIfFinished(batch);
}

void Workers::Stop(Batch& batch, Line& line) {
  batch.is_stopped = true;
  batch.owner.is_sidelined = false;
  line.batches.remove(&batch);
  WakeIfFinished(batch);
}

// A sleeper gets its seat back at once: that of the thread which ran its last piece.
void Workers::WakeIfFinished(Batch& batch) {
  if (batch.running > 0) return;
  if (batch.next == batch.pieces.count || batch.is_stopped) {
    if (std::exchange(batch.is_asleep, false)) RetakeSeat();
    batch.finished.notify_one();
  } else if (batch.is_asleep) {
    batch.owner.is_sidelined = true;
    batch.sidelined_since = Clock::now();
  }
}

// Bills this thread's party, and sees whether any other work is waiting for its seat.
bool Workers::KeepsTurn() {
  if (Clock::now() - seat_->since < kLeastTurn) return true;
  Bill(*seat_);
  const Line& own = *seat_->line;
  const bool is_next =
      NextLine() == &own && !MayBegin(own) && std::ranges::none_of(own.batches, &Batch::is_asleep);
  return is_next || seats_taken_ < size_.seats();
}

bool Workers::FindStandIn() {
  return std::ssize(general_threads_) - unseated_ > size_.seats() ||
         AddThread(size_.first_number + size_.express);
}

bool Workers::HasCompany(const Party& party) {
  if (last_connection_ != party.connection) company_until_ = last_call_.load() + kCompanyTime;
  return Clock::now() < company_until_;
}

void Workers::LeaveSeat() {
  ++unseated_;
  --seats_taken_;
  OfferSeat();
}

void Workers::RetakeSeat() {
  --unseated_;
  ++seats_taken_;
}

void Workers::Sleep(Batch& batch, Lock& lock) {
  batch.is_asleep = true;
  LeaveSeat();
  WakeIfFinished(batch);
  batch.finished.wait(lock, [&] { return !batch.is_asleep; });
  seat_->since = Clock::now();
}

void Workers::Bill(Seat& seat) {
  const Clock::time_point now = Clock::now();
  rota_.Bill(seat.line->party, now - std::exchange(seat.since, now));
  if (now - tidied_ < kTidyPeriod) return;
  tidied_ = now;
  rota_.Tidy();
}

// It fails where the system limits the number of threads.
bool Workers::AddThread(int worker) {
  const auto self = general_threads_.emplace(general_threads_.end());
  try {
    *self = std::thread(&Workers::ServeGeneral, this, worker, self);
    return true;
  } catch (const std::system_error&) {
    general_threads_.erase(self);
    return false;
  }
}

void Workers::OfferSeat() {
  if (seats_taken_ < size_.seats()) general_work_.notify_one();
}

}  // namespace tensift::runtime
