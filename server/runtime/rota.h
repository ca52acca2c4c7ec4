// Whose turn it is on a set of threads: the caller that has had the least of their time, and of its
// connections the one that has had the least. Nobody saves up time by being idle. This is
// start-time fair queueing, on two levels.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <utility>

#include "server/runtime/errand.h"
#include "server/runtime/party.h"

namespace tensift::runtime {

// It keeps a Line for each party, which has `party` and `is_idle()`. An idle one may be dropped.
template <class Line>
class Rota {
 public:
  Line& operator[](const Party& party) {
    Line& line = callers_[party.caller].connections[party.connection].line;
    line.party = party;
    return line;
  }

  Line* Find(const Party& party) {
    const auto caller = callers_.find(party.caller);
    if (caller == callers_.end()) return nullptr;
    const auto connection = caller->second.connections.find(party.connection);
    return connection == caller->second.connections.end() ? nullptr : &connection->second.line;
  }

  // Gives the turn to one of the lines that `wants` it. Null if none does.
  Line* Next(const auto& wants) {
    Caller* best = nullptr;
    Connection* best_connection = nullptr;
    for (auto& [id, caller] : callers_) {
      if (best && !caller.meter.IsBefore(best->meter, floor_)) continue;
      Connection* own = nullptr;
      for (auto& [number, connection] : caller.connections) {
        if (own && !connection.meter.IsBefore(own->meter, caller.floor)) continue;
        if (wants(connection.line)) own = &connection;
      }
      if (own) std::tie(best, best_connection) = std::pair(&caller, own);
    }
    if (best == nullptr) return nullptr;
    best->meter.Begin(++turns_, floor_);
    best_connection->meter.Begin(turns_, best->floor);
    return &best_connection->line;
  }

  // The party's line must not be idle yet.
  void Bill(const Party& party, Clock::duration time) {
    Caller& caller = callers_.at(party.caller);
    caller.meter.used += time;
    caller.connections.at(party.connection).meter.used += time;
  }

  // Forgets the idle lines that have had no turn since the last call.
  void Tidy() {
    const uint64_t before = std::exchange(tidied_, turns_);
    for (auto& [id, caller] : callers_) {
      std::erase_if(caller.connections, [before](const auto& entry) {
        return entry.second.line.is_idle() && entry.second.meter.turn <= before;
      });
    }
    std::erase_if(callers_, [](const auto& entry) { return entry.second.connections.empty(); });
  }

 private:
  // `floor` is what the last one to get a turn had used. Less than that counts as that much.
  struct Meter {
    bool IsBefore(const Meter& other, Clock::duration floor) const {
      return std::pair(std::max(used, floor), turn) <
             std::pair(std::max(other.used, floor), other.turn);
    }
    void Begin(uint64_t number, Clock::duration& floor) {
      floor = used = std::max(used, floor);
      turn = number;
    }

    Clock::duration used{};
    uint64_t turn = 0;  // Its last.
  };

  struct Connection {
    Meter meter;
    Line line;
  };

  struct Caller {
    Meter meter;
    Clock::duration floor{};
    std::map<uint64_t, Connection> connections;
  };

  std::map<uint64_t, Caller> callers_;
  Clock::duration floor_{};
  uint64_t turns_ = 0;
  uint64_t tidied_ = 0;
};

}  // namespace tensift::runtime
