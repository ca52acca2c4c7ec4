#pragma once

#include <cstdint>
#include <initializer_list>
#include <random>
#include <string>
#include <string_view>

namespace tensift::fuzz {

// Reads a fuzzer's bytes as choices, so that a small mutation makes a small change to a
// well-formed input. Past the end every roll is 0, which should be the plainest choice.
class Dice {
 public:
  explicit Dice(std::string_view bytes) : rest_(bytes) {}

  // `end` is at most 256.
  int Below(int64_t end) { return rest_.empty() ? 0 : static_cast<int>(Byte() % end); }
  bool OneIn(int count) { return Below(count) == count - 1; }

  template <class T>
  T Pick(std::initializer_list<T> choices) {
    return choices.begin()[Below(std::ssize(choices))];
  }

  // Up to `count` of the bytes themselves.
  std::string_view Take(size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string_view rest() const { return rest_; }

 private:
  uint8_t Byte() { return Take(1)[0]; }

  std::string_view rest_;
};

// A target that takes messages reads them as they are after this byte, and rolls them after others.
inline constexpr char kVerbatim = 'V';

inline std::string Noise(int64_t size, unsigned seed) {
  std::minstd_rand random(seed * 2654435761U + 1);
  std::string bytes(size, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random() >> 8);
  return bytes;
}

}  // namespace tensift::fuzz
