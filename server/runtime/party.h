// Among whom the server is shared: first among callers, then among each one's connections.
#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <utility>

namespace tensift::runtime {

// One connection of one caller. The numbers only tell them apart. The server's own work has zeros.
struct Party {
  friend auto operator<=>(const Party&, const Party&) = default;

  uint64_t caller = 0;
  uint64_t connection = 0;
};

// How much of one thing each party holds.
class Shares {
 public:
  // `amount` may be negative.
  void Add(const Party& party, int64_t amount) {
    const auto add = [amount](auto& totals, const auto& key) {
      const int64_t total = totals[key] += amount;
      if (total == 0) totals.erase(key);
    };
    add(callers_, party.caller);
    add(connections_, std::pair(party.caller, party.connection));
  }

  int64_t OfCaller(const Party& party) const { return Find(callers_, party.caller); }
  int64_t OfConnection(const Party& party) const {
    return Find(connections_, std::pair(party.caller, party.connection));
  }

  // How much more `a` holds than `b`: as callers if those differ, and otherwise as connections.
  int64_t Lead(const Party& a, const Party& b) const {
    return a.caller != b.caller ? OfCaller(a) - OfCaller(b) : OfConnection(a) - OfConnection(b);
  }

  // Whether `holder`, having given up `given`, would still hold as much as `asker` with `wanted`
  // more. So nobody loses its only request, and what was taken is never taken back.
  bool CanSpare(const Party& holder, int64_t given, const Party& asker, int64_t wanted) const {
    return Lead(holder, asker) - given >= wanted;
  }

  // Whether `a` should give way before `b` does.
  bool HoldsMore(const Party& a, const Party& b) const { return Lead(a, b) > 0; }

 private:
  static int64_t Find(const auto& totals, const auto& key) {
    const auto found = totals.find(key);
    return found == totals.end() ? 0 : found->second;
  }

  std::map<uint64_t, int64_t> callers_;
  std::map<std::pair<uint64_t, uint64_t>, int64_t> connections_;
};

}  // namespace tensift::runtime
