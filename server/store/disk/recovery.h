// Reconciles the catalog with the files, at each start. Whatever cannot be explained is reported
// and left alone, and a tensor that may have lost writes is not served.
#pragma once

#include <filesystem>
#include <functional>
#include <set>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "server/store/disk/catalog.h"
#include "server/store/disk/chores.h"
#include "server/store/disk/folder.h"
#include "server/store/disk/versions.h"
#include "server/store/disk/witness.h"

namespace tensift::store {

// Ends a report of damage that the operator must decide about.
inline constexpr std::string_view kSeeManual = "; Damage in docs/durability.md has the ways out";

using Warn = std::function<void(std::string_view message)>;

struct Recovered {
  Counters counters;
  bool is_sound = true;   // Whether the catalog could be read whole.
  std::vector<Row> rows;  // Those that have a name: the live, the behind and the damaged.
  // Files with a tensor's name, or one like it, that no row names.
  std::set<std::filesystem::path> strays;
  std::vector<Chore> chores;
};

// What it returns is durable. It gives a row to each sound file that has none, which is how a
// folder of format 1 opens.
absl::StatusOr<Recovered> Recover(const Folder& folder, Catalog& catalog, Witness& witness,
                                  Versions& versions, const Warn& warn);

}  // namespace tensift::store
