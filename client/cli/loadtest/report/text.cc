#include "absl/strings/str_cat.h"
#include "client/cli/loadtest/report/report.h"
#include "client/cli/loadtest/report/tables.h"

namespace tensift::loadtest {

std::string AsText(const Report& report) {
  std::vector<cli::Row> facts = {{"Test", Headline(report)}};
  for (const auto& rows : {Setup(report), Totals(report)}) {
    facts.insert(facts.end(), rows.begin(), rows.end());
  }
  std::string text = cli::FormatTable(facts);
  for (const Table& table : Tables(report))
    absl::StrAppend(&text, "\n", cli::FormatTable(table.rows));

  std::string notes;
  for (const std::string& warning : report.warnings) {
    absl::StrAppend(&notes, "Warning: ", warning, "\n");
  }
  if (const std::string outcome = Outcome(report); !outcome.empty()) {
    absl::StrAppend(&notes, outcome, "\n");
  }
  return absl::StrCat(text, notes.empty() ? "" : "\n", notes);
}

}  // namespace tensift::loadtest
