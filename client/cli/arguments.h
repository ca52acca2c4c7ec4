// A command line as plain data, and the tables that describe one.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "client/cli/loadtest/settings.h"
#include "client/cli/usage_error.h"
#include "client/cpp/client.h"

namespace tensift::cli {

struct Arguments {
  std::map<std::string_view, std::string> operands;  // By Positional::name.
  ClientOptions client;
  std::optional<std::filesystem::path> output;
  std::optional<DType> dtype;
  bool stats = false;
  SelectOptions select;
  ReshapeLikeOptions bounds;
  Shape axes;
  std::optional<Function> accumulate;
  StoreOptions store;
  ExportOptions exported;
  ImportOptions import;
  std::map<std::string, std::string> parameters;  // The operand for each variable of a text.
  std::optional<int> count;
  bool versions = false;
  bool all_namespaces = false;
  loadtest::Settings load;
  std::vector<Arguments> beside;  // Those after --beside, if it was given.
};

struct Option {
  // What giving it once more does: replaces the value, adds to it as a comma would, or calls `set`
  // once more.
  enum class Again { kReplaces, kJoins, kRepeats };

  std::string_view names;  // "-o,--output"
  std::string_view value;  // What help calls the value. Empty if the option takes none.
  std::string_view help;
  absl::Status (*set)(std::string_view text, Arguments& arguments);
  std::string_view variable;  // The environment variable that stands in for it, if any.
  Again again = Again::kReplaces;
};

inline constexpr std::string_view kBeside = "--beside";

struct Positional {
  std::string_view name;
  std::string_view help;
  bool required = true;
};

class Session;

struct Command {
  std::string_view name;
  std::string_view summary;
  std::vector<Positional> operands;
  std::vector<const Option*> options;  // Besides those of the connection, or in their place.
  std::vector<std::string_view> examples;
  absl::Status (*run)(Session& session);
  // If the command takes --beside: what the words after that start from, given those before it.
  Arguments (*inherit)(const Arguments& before) = nullptr;
};

}  // namespace tensift::cli
