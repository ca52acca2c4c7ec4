// Threads that parties take turns on, and that help each other with the pieces of large work.
//
// Work that has begun lives on its thread's stack, so it gives way by putting that thread to sleep
// between two pieces. Another thread takes its *seat*, of which there is one for each core. The
// sleeper's pieces go on in its party's turns, and the last of them wakes it.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <list>
#include <mutex>
#include <thread>

#include "absl/functional/any_invocable.h"
#include "absl/functional/function_ref.h"
#include "server/runtime/rota.h"

namespace tensift::runtime {

class Workers {
 public:
  // `worker` numbers the thread that runs it, from `first_number`. Those that stand in for a
  // sleeper have no number of their own.
  using Work = absl::AnyInvocable<void(int worker)>;

  enum class Lane { kExpress, kBulk };

  struct Size {
    int thread_count() const { return express + seats(); }
    int seats() const { return general + (general > 0 && !gives_way); }

    // These take express work only, so that never waits behind bulk work.
    int express;
    // How much new bulk work one connection may have begun.
    int general;
    // Where work cannot give way, there is one more seat than a connection can fill.
    bool gives_way = false;
    int first_number = 0;
  };

  // Whose work it is. It must outlive its place in a queue, and its ParallelFor.
  struct Owner {
    Party party;
    // While its pieces wait and none runs, and for how long they have in all.
    std::atomic<bool> is_sidelined = false;
    std::atomic<Clock::duration> sidelined{};
  };

  // What a thread does between two pieces, when other work has the turn.
  enum class GivingWay {
    kNever,
    kBySleeping,
    kByStanding,  // It goes on without a seat, and so shares a core as the system sees fit.
  };

  struct Pieces {
    int64_t count;
    absl::FunctionRef<void(int64_t)> run;
    absl::FunctionRef<bool()> stopped;
    GivingWay giving_way = GivingWay::kNever;
  };

  explicit Workers(const Size& size);
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;
  // Runs the queued work first.
  ~Workers();

  // Work with no owner is the server's own.
  void Submit(Lane lane, Work work, const Owner* owner = nullptr);
  // For work that has queued once already, and holds what others may wait for. It goes before its
  // party's other work. Where that gives way, twice as much of it may have begun, or any amount if
  // this `keeps_others_out`.
  void SubmitFirst(Lane lane, Work work, const Owner* owner = nullptr,
                   bool keeps_others_out = false);
  // Says that a party has just made a call, and will soon need a core for another.
  void NoteCall(const Party& party);
  // For an owner that has been stopped: its queued work has become slight, and its sleep is over.
  void Hasten(const Owner& owner);

  // Runs the pieces on this thread and on others. Returns false if it left some out because
  // `stopped` said so.
  bool ParallelFor(const Pieces& pieces, Owner& owner);

 private:
  enum class Rank { kNew, kResumed, kInTheWay };

  struct Queued {
    Work work;
    const Owner* owner;
    Rank rank = Rank::kNew;
  };

  struct Batch {
    const Pieces& pieces;
    Owner& owner;
    int64_t next = 0;
    int running = 0;
    bool is_stopped = false;
    bool is_asleep = false;  // Its owner's thread.
    Clock::time_point sidelined_since;
    std::condition_variable finished;
  };

  // One party's work.
  struct Line {
    bool is_idle() const { return users == 0 && express.empty() && bulk.empty(); }

    Party party;
    std::deque<Queued> express;
    std::deque<Queued> bulk;
    std::list<Batch*> batches;  // Each has a piece that has not started.
    int begun = 0;              // Bulk work, running or asleep.
    int users = 0;              // Threads that need the line to stay.
  };

  // What a general thread is running.
  struct Seat {
    const Workers* workers;
    Line* line;
    Clock::time_point since;  // The line has been billed up to then.
  };

  using Lock = std::unique_lock<std::mutex>;

  void ServeExpress(int worker);
  void ServeGeneral(int worker, std::list<std::thread>::iterator self);

  // These need mutex_.
  void Enqueue(Lane lane, Queued queued);
  bool MayBegin(const Line& line) const;
  Line* NextLine();
  void RunNext(Line& line, int worker, Lock& lock);
  void RunQueued(std::deque<Queued>& queue, int worker, Lock& lock);
  void RunPiece(Batch& batch, Line& line, Lock& lock);
  void Stop(Batch& batch, Line& line);
  void WakeIfFinished(Batch& batch);
  bool KeepsTurn();
  bool FindStandIn();
  bool HasCompany(const Party& party);
  void LeaveSeat();
  void RetakeSeat();
  void Sleep(Batch& batch, Lock& lock);
  void Bill(Seat& seat);
  bool AddThread(int worker);
  void OfferSeat();

  static thread_local Seat* seat_;

  const Size size_;
  std::atomic<uint64_t> last_connection_ = 0;  // To make a call, and when it did.
  std::atomic<Clock::time_point> last_call_;
  std::mutex mutex_;
  std::condition_variable express_work_;
  std::condition_variable general_work_;
  std::condition_variable thread_ended_;

  // Guarded by mutex_.
  Rota<Line> rota_;
  Clock::time_point tidied_;
  Clock::time_point company_until_;
  Shares begun_;        // By caller, since a line knows only its own.
  int unfinished_ = 0;  // Work that is queued or has begun.
  int queued_express_ = 0;
  int idle_express_threads_ = 0;
  int seats_taken_ = 0;
  int unseated_ = 0;  // Threads that sleep or stand.
  bool stopping_ = false;
  std::list<std::thread> general_threads_;
  std::thread ended_thread_;  // The next to end joins it.

  std::list<std::jthread> express_threads_;
};

}  // namespace tensift::runtime
