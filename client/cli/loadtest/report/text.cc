#include "absl/strings/str_cat.h"
#include "client/cli/loadtest/report/report.h"
#include "client/cli/loadtest/report/tables.h"

namespace tensift::loadtest {

namespace {

std::string GroupAsText(const Report& report, std::string label) {
  std::vector<cli::Row> facts = {{std::move(label), Headline(report)}};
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

}  // namespace

std::string AsText(const Report& report) {
  std::string text = GroupAsText(report, "Test");
  for (const Report& other : report.beside)
    absl::StrAppend(&text, "\n", GroupAsText(other, "Beside it"));
  return text;
}

}  // namespace tensift::loadtest
