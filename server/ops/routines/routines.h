// NumPy's routines, each in terms of a few primitives. core/program/routines.txt has their
// parameters, and docs/functions.md what they promise.
#pragma once

#include <string_view>
#include <vector>

#include "core/program/operations.h"

namespace tensift::ops {

class Arguments;
class Term;

struct Implementation {
  std::string_view name;
  Term (*lower)(Arguments&);
};

// Each of these has a file of its name.
std::vector<Implementation> Counting();
std::vector<Implementation> Functions();
std::vector<Implementation> Making();
std::vector<Implementation> Quantiles();
std::vector<Implementation> Ranking();
std::vector<Implementation> Rearranging();
std::vector<Implementation> Reductions();
std::vector<Implementation> Sets();

// Whether the call takes a value that has `where` in its state.
bool ReducesAllElements(const op::Routine& call);

}  // namespace tensift::ops
