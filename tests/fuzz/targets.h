// What libFuzzer drives, and what the tests replay. A target feeds any bytes to code that reads
// other people's input, and checks the promises that hold whatever the bytes are.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace tensift::fuzz {

enum class Outcome { kAccepted, kRefused };

// An error is a finding: it says which promise was broken.
using Verdict = absl::StatusOr<Outcome>;
using Seeds = std::vector<std::string>;

Verdict TryRequest(std::string_view bytes);
Seeds RequestSeeds();

Verdict TryChunks(std::string_view bytes);
Seeds ChunkSeeds();

Verdict TryText(std::string_view text);
Seeds TextSeeds();

Verdict TryFile(std::string_view bytes);
Seeds FileSeeds();

struct Target {
  std::string_view name;
  Verdict (*run)(std::string_view);
  Seeds (*seeds)();
};

inline constexpr auto kTargets = std::to_array<Target>({
    {"request", TryRequest, RequestSeeds},
    {"chunks", TryChunks, ChunkSeeds},
    {"text", TryText, TextSeeds},
    {"files", TryFile, FileSeeds},
});

}  // namespace tensift::fuzz
