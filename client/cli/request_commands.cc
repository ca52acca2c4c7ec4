// The commands that show what a server is doing, and stop it.

#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/time/time.h"
#include "client/cli/commands.h"
#include "client/cli/session.h"
#include "client/cli/table.h"

namespace tensift::cli {
namespace {

std::string OrDash(std::string text) { return text.empty() ? "-" : std::move(text); }

std::string Age(const RequestInfo& request) {
  const absl::Duration age = absl::FromChrono(request.age);
  const absl::Duration unit = age < absl::Seconds(1)   ? absl::Milliseconds(1)
                              : age < absl::Minutes(1) ? absl::Milliseconds(100)
                                                       : absl::Seconds(1);
  return absl::FormatDuration(absl::Floor(age, unit));
}

absl::Status RunPs(Session& s) {
  ASSIGN_OR_RETURN(const std::vector<RequestInfo> requests, s.client().Requests());
  std::vector<Row> rows = {
      {"ID", "CALLER", "PEER", "NAMESPACE", "OPERATION", "AGE", "MEMORY", "WAITS FOR", "TENSORS"}};
  for (const RequestInfo& request : requests) {
    rows.push_back({request.id, OrDash(request.caller), request.peer, OrDash(request.name_space),
                    request.operation, Age(request), FormatBytes(request.memory_bytes),
                    request.waits_for.empty() ? "(running)" : request.waits_for,
                    OrDash(absl::StrJoin(request.tensors, ", "))});
  }
  absl::PrintF("%s", FormatTable(rows));
  return absl::OkStatus();
}

absl::Status RunCancel(Session& s) {
  ASSIGN_OR_RETURN(const RequestInfo request, s.client().Cancel(s.Text("ID")));
  absl::PrintF("cancelled %s from %s after %s%s\n", request.operation,
               request.caller.empty() ? request.peer : request.caller, Age(request),
               request.committed ? ", too late to keep its write from landing" : "");
  if (request.waits_for == Name(Wait::kDownload)) {
    absl::FPrintF(stderr,
                  "if its caller has stopped reading, it stays until you cancel it again\n");
  }
  return absl::OkStatus();
}

}  // namespace

std::vector<Command> RequestCommands() {
  return {
      {"ps", "List the requests that are running or waiting, oldest first", {}, {}, {"ps"}, RunPs},
      {"cancel",
       "End a request",
       {{"ID", "As `tensift ps` shows it"}},
       {},
       {"cancel 5f0c2a91d3e7"},
       RunCancel},
  };
}

}  // namespace tensift::cli
