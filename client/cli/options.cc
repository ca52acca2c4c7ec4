#include "client/cli/options.h"

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/time/time.h"
#include "core/text/number.h"

namespace tensift::cli {
namespace {

absl::StatusOr<int64_t> ReadInteger(Scanner& scanner) {
  const size_t start = scanner.position();
  const absl::StatusOr<Scalar> number = ParseNumber(scanner);
  if (number.ok() && std::holds_alternative<int64_t>(*number)) return std::get<int64_t>(*number);
  return scanner.ErrorAt(start, "expected a 64-bit integer");
}

absl::Status Set(std::string_view text, std::optional<int64_t>& integer) {
  Scanner scanner(text);
  ASSIGN_OR_RETURN(integer, ReadInteger(scanner));
  return scanner.ExpectEnd();
}

absl::Status Set(std::string_view text, int& count) {
  if (absl::SimpleAtoi(text, &count) && count >= 0) return absl::OkStatus();
  return UsageError("expected a number from 0 up, not ", Quoted(text));
}

absl::Status Set(std::string_view text, Shape& integers) {
  ASSIGN_OR_RETURN(integers, ParseIntegers(text));
  return absl::OkStatus();
}

absl::Status Set(std::string_view text, std::optional<std::chrono::milliseconds>& time) {
  ASSIGN_OR_RETURN(const absl::Duration duration, ParseTime(text));
  // Rounding down could give zero, which means never.
  time = absl::ToChronoMilliseconds(absl::Ceil(duration, absl::Milliseconds(1)));
  return absl::OkStatus();
}

absl::Status Set(std::string_view text, std::optional<DType>& dtype) {
  ASSIGN_OR_RETURN(dtype, ParseDTypeName(text));
  return absl::OkStatus();
}

absl::Status Set(std::string_view, bool& flag) {
  flag = true;
  return absl::OkStatus();
}

absl::Status Set(std::string_view, std::optional<bool>& flag) {
  flag = true;
  return absl::OkStatus();
}

template <class Text>
absl::Status Set(std::string_view text, Text& value) {
  value = text;
  return absl::OkStatus();
}

// An Option::set for the member of Arguments at the end of `kPath`.
template <auto... kPath>
absl::Status Into(std::string_view text, Arguments& arguments) {
  return Set(text, (arguments.*....*kPath));
}

}  // namespace

const std::array<Option, 12> kConnectionOptions = {{
    {"--server", "ADDRESS", "HOST:PORT or unix:PATH; by default 127.0.0.1:50051",
     Into<&Arguments::client, &ClientOptions::address>, "TENSIFT_SERVER"},
    {"--token", "TOKEN", "A bearer token", Into<&Arguments::client, &ClientOptions::token>,
     "TENSIFT_TOKEN"},
    {"--namespace", "NAME", "The namespace of resident tensors",
     Into<&Arguments::client, &ClientOptions::name_space>, "TENSIFT_NAMESPACE"},
    {"--device", "DEVICE", "auto, cpu, cuda or cuda:N",
     Into<&Arguments::client, &ClientOptions::device>},
    {"--timeout", "TIME", "Give up after this long, such as 30s",
     Into<&Arguments::client, &ClientOptions::timeout>},
    {"--retries", "N", "How often to repeat a call that is safe to repeat; by default 5",
     Into<&Arguments::client, &ClientOptions::retries>},
    {"--request-id", "ID", "Text for the server's log line",
     [](std::string_view text, Arguments& arguments) {
       return Set(text, arguments.client.headers["x-request-id"]);
     }},
    {"--tls", "", "Use TLS; each of the options below does too",
     Into<&Arguments::client, &ClientOptions::tls, &TlsOptions::enabled>},
    {"--tls-ca", "FILE", "Trust these PEM authorities, not the public ones",
     Into<&Arguments::client, &ClientOptions::tls, &TlsOptions::ca>, "TENSIFT_TLS_CA"},
    {"--tls-client-cert", "FILE", "The client's PEM certificate chain",
     Into<&Arguments::client, &ClientOptions::tls, &TlsOptions::cert>, "TENSIFT_TLS_CLIENT_CERT"},
    {"--tls-client-key", "FILE", "Its PEM key",
     Into<&Arguments::client, &ClientOptions::tls, &TlsOptions::key>, "TENSIFT_TLS_CLIENT_KEY"},
    {"--tls-server-name", "NAME", "The name in the server's certificate, if not the address's",
     Into<&Arguments::client, &ClientOptions::tls, &TlsOptions::server_name>,
     "TENSIFT_TLS_SERVER_NAME"},
}};

const Option kOutput = {"-o,--output", "FILE",
                        "Write the result to a .npy, .npz or .safetensors file, or to FILE:MEMBER",
                        Into<&Arguments::output>};
const Option kDType = {"--dtype", "DTYPE",
                       "The dtype of literal data, and of a file that does not name its own",
                       Into<&Arguments::dtype>};
const Option kStats = {"--stats", "", "Show the device, the times and the memory on standard error",
                       Into<&Arguments::stats>};
const Option kStartAxis = {"--start-axis", "AXIS",
                           "Line the mask up with X's axes from this one on; 0 means rows",
                           Into<&Arguments::select, &SelectOptions::start_axis>};
const Option kVmapAxes = {"--vmap-axes", "AXES", "Treat these axes of X as a batch, such as 0,2",
                          Into<&Arguments::select, &SelectOptions::vmap_axes>};
const Option kAxis = {"--axis", "AXES", "Count along these axes only, such as 0,2",
                      [](std::string_view text, Arguments& arguments) -> absl::Status {
                        RETURN_IF_ERROR(Set(text, arguments.axes));
                        if (arguments.axes.empty()) return UsageError("expected at least one axis");
                        return absl::OkStatus();
                      }};
const Option kAccumulate = {
    "--accumulate", "OP", "Combine by add, multiply, minimum or maximum, as np.add.at does",
    [](std::string_view text, Arguments& arguments) -> absl::Status {
      arguments.accumulate = FindFunction(text);
      if (arguments.accumulate) return absl::OkStatus();
      return UsageError("expected add, multiply, minimum or maximum, not ", Quoted(text));
    }};
const Option kLhsBegin = {"--lhs-begin", "AXIS", "The first axis of X to replace",
                          Into<&Arguments::bounds, &ReshapeLikeOptions::lhs_begin>};
const Option kLhsEnd = {"--lhs-end", "AXIS", "The axis of X after the last one to replace",
                        Into<&Arguments::bounds, &ReshapeLikeOptions::lhs_end>};
const Option kRhsBegin = {"--rhs-begin", "AXIS", "The first axis of LIKE to take",
                          Into<&Arguments::bounds, &ReshapeLikeOptions::rhs_begin>};
const Option kRhsEnd = {"--rhs-end", "AXIS", "The axis of LIKE after the last one to take",
                        Into<&Arguments::bounds, &ReshapeLikeOptions::rhs_end>};
const Option kIfVersion = {"--if-version", "N", "Refuse unless the resident has this version",
                           Into<&Arguments::store, &StoreOptions::if_version>};
const Option kIfAbsent = {"--if-absent", "", "Refuse if the name is taken",
                          Into<&Arguments::store, &StoreOptions::if_absent>};
const Option kTtl = {"--ttl", "TIME", "Delete it after this long, such as 10m; 0 means never",
                     Into<&Arguments::store, &StoreOptions::ttl>};
const Option kTransient = {"--transient", "", "Keep it off the disk, so that a restart loses it",
                           Into<&Arguments::store, &StoreOptions::transient>};
const Option kCount = {"--count", "N", "End after this many answers",
                       [](std::string_view text, Arguments& arguments) {
                         return Set(text, arguments.count.emplace());
                       }};
const Option kVersions = {"--versions", "", "Before each answer, print its tensors' versions",
                          Into<&Arguments::versions>};
const Option kArchive = {"-o,--output", "FILE", "The .safetensors or .npz file to write; required",
                         Into<&Arguments::output>};
const Option kMetadata = {"--metadata",
                          "KEY=TEXT",
                          "For a safetensors file's header, such as format=pt; commas part several",
                          [](std::string_view text, Arguments& arguments) {
                            for (const std::string_view pair : absl::StrSplit(text, ',')) {
                              const size_t sign = pair.find('=');
                              if (sign == pair.npos)
                                return UsageError("expected KEY=TEXT, not ", Quoted(pair));
                              arguments.exported.metadata[std::string(pair.substr(0, sign))] =
                                  pair.substr(sign + 1);
                            }
                            return absl::OkStatus();
                          },
                          /*variable=*/"",
                          Option::Again::kRepeats};
const Option kParam = {
    "--param",
    "NAME=OPERAND",
    "Give the text a variable: a number, a list, a file or @NAME; may be repeated",
    [](std::string_view text, Arguments& arguments) {
      const size_t sign = text.find('=');
      if (sign == text.npos) {
        return UsageError("expected NAME=OPERAND, not ", Quoted(text));
      }
      arguments.parameters[std::string(text.substr(0, sign))] = text.substr(sign + 1);
      return absl::OkStatus();
    },
    /*variable=*/"",
    Option::Again::kRepeats};
const Option kPrefix = {"--prefix", "TEXT", "Put this before each name",
                        Into<&Arguments::import, &ImportOptions::prefix>};
const Option kReplace = {"--replace", "", "Replace the tensors whose names are taken",
                         Into<&Arguments::import, &ImportOptions::replace>};
const Option kDryRun = {"--dry-run", "", "Store nothing, and list what would be replaced",
                        Into<&Arguments::import, &ImportOptions::dry_run>};
const Option kAllNamespaces = {"-A,--all-namespaces", "",
                               "List the namespaces instead, with what each holds",
                               Into<&Arguments::all_namespaces>};

absl::StatusOr<Shape> ParseIntegers(std::string_view text) {
  Scanner scanner(text);
  std::string_view close;
  if (scanner.Consume("(")) {
    close = ")";
  } else if (scanner.Consume("[")) {
    close = "]";
  }
  Shape integers;
  if (close.empty() || !scanner.rest().starts_with(close)) {
    do {
      ASSIGN_OR_RETURN(integers.emplace_back(), ReadInteger(scanner));
    } while (scanner.Consume(",") && !scanner.at_end() &&
             (close.empty() || !scanner.rest().starts_with(close)));
  }
  RETURN_IF_ERROR(scanner.Expect(close));
  RETURN_IF_ERROR(scanner.ExpectEnd());
  return integers;
}

absl::StatusOr<absl::Duration> ParseTime(std::string_view text) {
  absl::Duration time;
  if (absl::ParseDuration(text, &time) && time >= absl::ZeroDuration()) return time;
  return UsageError("expected a time with its unit, such as 500ms, 30s or 1h30m, not ",
                    Quoted(text));
}

absl::StatusOr<DType> ParseDTypeName(std::string_view text) {
  if (const std::optional<DType> dtype = ParseDType(text)) return *dtype;
  return UsageError("there is no dtype ", Quoted(text), "; choose from ",
                    absl::StrJoin(kAllDTypes, ", "));
}

}  // namespace tensift::cli
