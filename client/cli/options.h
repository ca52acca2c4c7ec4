// The options of every command but loadtest. A name means the same wherever it is taken.
#pragma once

#include <array>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "client/cli/arguments.h"

namespace tensift::cli {

// Every command takes these.
extern const std::array<Option, 12> kConnectionOptions;

extern const Option kOutput;
extern const Option kDType;
extern const Option kStats;
extern const Option kStartAxis;
extern const Option kVmapAxes;
extern const Option kAxis;
extern const Option kAccumulate;
extern const Option kLhsBegin;
extern const Option kLhsEnd;
extern const Option kRhsBegin;
extern const Option kRhsEnd;
extern const Option kIfVersion;
extern const Option kIfAbsent;
extern const Option kTtl;
extern const Option kTransient;
extern const Option kCount;
extern const Option kVersions;
extern const Option kArchive;
extern const Option kMetadata;
extern const Option kParam;
extern const Option kPrefix;
extern const Option kReplace;
extern const Option kDryRun;
extern const Option kAllNamespaces;

// "3", "3,4", "(3, 4)", "[3, 4]" or "()".
absl::StatusOr<Shape> ParseIntegers(std::string_view text);

absl::StatusOr<absl::Duration> ParseTime(std::string_view text);

// Lists the names if `text` is none of them.
absl::StatusOr<DType> ParseDTypeName(std::string_view text);

}  // namespace tensift::cli
