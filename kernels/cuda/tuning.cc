#include "kernels/cuda/tuning.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "core/base/error.h"
#include "kernels/cuda/kernel.h"

namespace tensift::kernels::cuda {
namespace {

struct Setting {
  std::string_view name;
  int Tuning::* field;
  int least;
  int most;
};

constexpr Setting kSettings[] = {
    {"threads", &Tuning::threads, kLanes, Tuning::kMaxThreads},
    {"blocks", &Tuning::blocks, 1, Tuning().blocks},
    {"spin_us", &Tuning::spin_us, 0, 1'000'000},
};

}  // namespace

absl::StatusOr<Tuning> Tuning::Parse(std::string_view text) {
  Tuning tuning;
  for (const std::string_view item : absl::StrSplit(text, ',', absl::SkipWhitespace())) {
    const std::pair<std::string_view, std::string_view> parts =
        absl::StrSplit(item, absl::MaxSplits('=', 1));
    const std::string_view name = absl::StripAsciiWhitespace(parts.first);
    const Setting* setting = std::ranges::find(kSettings, name, &Setting::name);
    if (setting == std::end(kSettings)) {
      return Error(Reason::kInvalidValue, "there is no setting ", Quoted(name),
                   "; there are threads, blocks and spin_us");
    }
    int& value = tuning.*setting->field;
    if (!absl::SimpleAtoi(parts.second, &value) || value < setting->least ||
        value > setting->most) {
      return Error(Reason::kInvalidValue, name, " is ", Quoted(parts.second),
                   "; it must be a whole number from ", setting->least, " to ", setting->most);
    }
  }
  if (tuning.threads % kLanes == 0) return tuning;
  return Error(Reason::kInvalidValue, "threads is ", tuning.threads, "; it must be a multiple of ",
               kLanes);
}

absl::StatusOr<Tuning> Tuning::FromEnvironment() {
  constexpr const char* kName = "TENSIFT_CUDA_TUNING";
  const char* const text = std::getenv(kName);
  const absl::StatusOr<Tuning> tuning = Parse(text ? text : "");
  return tuning.ok() ? tuning : Within(kName, tuning.status());
}

}  // namespace tensift::kernels::cuda
