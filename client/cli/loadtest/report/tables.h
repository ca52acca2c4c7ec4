// A report in words and rounded numbers, which the text and the page both show.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "client/cli/loadtest/report/report.h"
#include "client/cli/table.h"

namespace tensift::loadtest {

std::string FormatCount(int64_t count);       // "12,345"
std::string FormatNumber(double number);      // "0.25", "12.3", "12,345"
std::string FormatTime(double milliseconds);  // "85 µs", "1.25 ms", "3 s"

// "select on float32 (1024,)"
std::string Headline(const Report& report);

// "Passed", or "Failed: " and why. Empty if the test had nothing to pass and did not fail.
std::string Outcome(const Report& report);
// Why the test failed, if it did.
std::vector<std::string> Faults(const Report& report);

// Pairs of a label and its text.
std::vector<cli::Row> Setup(const Report& report);
std::vector<cli::Row> Totals(const Report& report);

struct Table {
  std::string title;
  std::vector<cli::Row> rows;  // The first holds the headings.
  bool ends_in_prose = false;  // Otherwise all columns but the first hold numbers.
};

// Those that have something to say.
std::vector<Table> Tables(const Report& report);

}  // namespace tensift::loadtest
