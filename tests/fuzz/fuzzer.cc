// libFuzzer's entry points. Usage: fuzzer --NAME CORPUS [libFuzzer's flags]

#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>

#include "tests/fuzz/targets.h"

namespace {

const tensift::fuzz::Target* chosen = nullptr;

}  // namespace

// Adds the target's seeds to its corpus, unless it is given one input to run again.
extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  for (const tensift::fuzz::Target& target : tensift::fuzz::kTargets) {
    if (*argc > 2 && (*argv)[1] == "--" + std::string(target.name)) chosen = &target;
  }
  if (chosen == nullptr) {
    std::cerr << "Usage: fuzzer --request|--chunks|--text|--files CORPUS|INPUT [-FLAG=VALUE...]\n";
    std::exit(2);
  }
  if (const std::filesystem::path corpus = (*argv)[2]; is_directory(corpus)) {
    for (int number = 0; const std::string& seed : chosen->seeds()) {
      std::ofstream(corpus / ("seed-" + std::to_string(number++)), std::ios::binary) << seed;
    }
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const tensift::fuzz::Verdict verdict = chosen->run({reinterpret_cast<const char*>(data), size});
  if (verdict.ok()) return 0;
  std::cerr << "Finding: " << verdict.status().message() << '\n';
  std::abort();
}
