#include "server/runtime/workers.h"

#include <algorithm>
#include <system_error>
#include <utility>

namespace tensift::runtime {
namespace {

// Long enough to hide what it costs to give way.
constexpr std::chrono::microseconds kLeastTurn(200);
// Each sleeper keeps a thread's stack. Past this many, only a caller that has begun no bulk work
// may begin any, and past twice as many nobody gives way.
constexpr int kManySleepers = 128;
constexpr std::chrono::milliseconds kSpareThreadLife(500);
constexpr std::chrono::milliseconds kTidyPeriod(10);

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
  Enqueue(lane, {std::move(work), owner}, /*first=*/false);
}

void Workers::SubmitFirst(Lane lane, Work work, const Owner* owner) {
  const std::lock_guard lock(mutex_);
  Enqueue(lane, {std::move(work), owner}, /*first=*/true);
}

void Workers::Hasten(const Owner& owner) {
  const std::lock_guard lock(mutex_);
  Line& line = rota_[owner.party];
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
    return Enqueue(Lane::kExpress, std::move(queued), /*first=*/false);
  }
}

bool Workers::ParallelFor(const Pieces& pieces, Owner& owner) {
  if (pieces.count == 0) return true;
  Batch batch{pieces, owner};
  const bool may_give_way =
      pieces.may_give_way && size_.gives_way && seat_ && seat_->workers == this;
  Lock lock(mutex_);
  Line& line = rota_[owner.party];
  ++line.users;
  line.batches.push_back(&batch);
  if (pieces.count > 1 && seats_taken_ < size_.seats()) general_work_.notify_all();
  while (batch.next < pieces.count && !batch.is_stopped) {
    may_give_way&& MustGiveWay() ? Sleep(batch, lock) : RunPiece(batch, line, lock);
  }
  batch.finished.wait(lock, [&] { return batch.running == 0; });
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
    Charge(seat);
    --line.users;
  }
}

void Workers::ServeGeneral(int worker, std::list<std::thread>::iterator self) {
  Lock lock(mutex_);
  const auto is_spare = [this] { return std::ssize(general_threads_) - sleepers_ > size_.seats(); };
  while (true) {
    if (Line* const line = seats_taken_ < size_.seats() ? NextLine() : nullptr) {
      RunNext(*line, worker, lock);
    } else if (stopping_ && unfinished_ == 0) {
      break;
    } else if (!is_spare()) {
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

void Workers::Enqueue(Lane lane, Queued queued, bool first) {
  Line& line = rota_[queued.owner ? queued.owner->party : Party()];
  std::deque<Queued>& queue = lane == Lane::kExpress ? line.express : line.bulk;
  queue.insert(first ? queue.begin() : queue.end(), std::move(queued));
  ++unfinished_;
  if (lane == Lane::kExpress && ++queued_express_ <= idle_express_threads_) {
    express_work_.notify_one();
  } else {
    OfferSeat();
  }
}

bool Workers::MayBegin(const Line& line) const {
  return !line.bulk.empty() && line.begun < size_.general &&
         (sleepers_ < kManySleepers || begun_.OfCaller(line.party) == 0);
}

Workers::Line* Workers::NextLine() {
  return rota_.Next([this](const Line& line) {
    return !line.batches.empty() || !line.express.empty() || MayBegin(line);
  });
}

// Within one party, what has begun goes before what has not, and helping comes last.
void Workers::RunNext(Line& line, int worker, Lock& lock) {
  Seat seat{this, &line, Clock::now()};
  seat_ = &seat;
  ++seats_taken_;
  ++line.users;
  const auto asleep = std::ranges::find(line.batches, true, &Batch::is_asleep);
  if (asleep != line.batches.end()) {
    RunPiece(**asleep, line, lock);
  } else if (MayBegin(line)) {
    ++line.begun;
    begun_.Add(line.party, 1);
    RunQueued(line.bulk, worker, lock);
    begun_.Add(line.party, -1);
    --line.begun;
    if (!line.bulk.empty()) OfferSeat();
  } else if (!line.express.empty()) {
    --queued_express_;
    RunQueued(line.express, worker, lock);
  } else {
    RunPiece(*line.batches.front(), line, lock);
  }
  Charge(seat);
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
  lock.unlock();
  batch.pieces.run(piece);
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
    if (std::exchange(batch.is_asleep, false)) {
      --sleepers_;
      ++seats_taken_;
    }
    batch.finished.notify_one();
  } else if (batch.is_asleep) {
    batch.owner.is_sidelined = true;
    batch.sidelined_since = Clock::now();
  }
}

// If so, there is a thread to take the seat.
bool Workers::MustGiveWay() {
  if (Clock::now() - seat_->since < kLeastTurn) return false;
  Charge(*seat_);
  if (NextLine() == seat_->line || seats_taken_ < size_.seats()) return false;
  if (sleepers_ >= 2 * kManySleepers) return false;
  return std::ssize(general_threads_) - sleepers_ > size_.seats() ||
         AddThread(size_.first_number + size_.express);
}

void Workers::Sleep(Batch& batch, Lock& lock) {
  batch.is_asleep = true;
  ++sleepers_;
  --seats_taken_;
  WakeIfFinished(batch);
  OfferSeat();
  batch.finished.wait(lock, [&] { return !batch.is_asleep; });
  seat_->since = Clock::now();
}

void Workers::Charge(Seat& seat) {
  const Clock::time_point now = Clock::now();
  rota_.Charge(seat.line->party, now - std::exchange(seat.since, now));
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
