#include "client/cli/command_line.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "CLI/CLI.hpp"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "client/cli/exit_code.h"
#include "client/cli/options.h"

namespace tensift::cli {
namespace {

// CLI11 takes `-inf` for an option and `[[11]]` for an escaped `[1]`. Behind this byte it leaves a
// word alone.
constexpr std::string_view kShield = "\x1f";

constexpr std::string_view kOperandHelp = R"(An operand is one of:
  x.npy  model.safetensors:weight    a file, or a member of a .npz or safetensors file
  42  -0.5  '[[1, 2], [3, 4]]'       a literal, as Python spells it
  @points                            a resident tensor
  '@points[:, 2] > 0.5'              an expression over any of these
)";

constexpr std::string_view kExamples = R"(Examples:
  tensift select '[1, 2, 3, 4]' '[True, False, True, False]'
  tensift assign x.npy mask.npy 0 -o cleared.npy
  tensift put points points.npy
  tensift get @points '@points[:, 2] > 0.5' -o high.npy
  tensift eval 'low = @points < 0; @points[low] = 0'
)";

bool IsOption(std::string_view word) {
  if (word.size() < 2 || word[0] != '-') return false;
  for (const std::string_view negative : {"-inf", "-nan", "-np."}) {
    if (absl::StartsWithIgnoreCase(word, negative)) return false;
  }
  // The likes of `-sum(@t)`. Only -o takes its value in the same word.
  const bool is_output = word[1] == 'o' && !word.starts_with("-ones");
  if (word[1] != '-' && !is_output && word.find_first_of("([ ") != word.npos) return false;
  return word[1] == '-' || absl::ascii_isalpha(word[1]);
}

std::vector<const Option*> OptionsOf(const Command& command) {
  std::vector<const Option*> options = command.options;
  for (const Option& option : kConnectionOptions) {
    if (std::ranges::count(options, option.names, &Option::names) == 0) options.push_back(&option);
  }
  return options;
}

// Whether, for some command, the next word is this option's value.
bool TakesValue(std::string_view word, absl::Span<const Command> commands) {
  for (const Command& command : commands) {
    for (const Option* option : OptionsOf(command)) {
      for (const std::string_view name : absl::StrSplit(option->names, ',')) {
        if (name == word) return !option->value.empty();
      }
    }
  }
  return false;
}

// Removes the first word that is neither an option nor an option's value.
std::optional<std::string> TakeCommandName(std::vector<std::string>& words,
                                           absl::Span<const Command> commands) {
  for (size_t i = 0; i < words.size(); i += TakesValue(words[i], commands) ? 2 : 1) {
    if (IsOption(words[i])) continue;
    std::string name = std::move(words[i]);
    words.erase(words.begin() + i);
    return name;
  }
  return std::nullopt;
}

absl::StatusOr<const Command*> FindCommand(std::string_view name,
                                           absl::Span<const Command> commands) {
  const auto* found = std::ranges::find(commands, name, &Command::name);
  if (found != commands.end()) return found;
  // The protocol's names lead here: masked_select, getitem, reshape_like.
  const std::string spelled = absl::StrReplaceAll(name, {{"_", "-"}});
  std::string_view nearest;
  for (const Command& command : commands) {
    if (absl::StrContains(spelled, command.name) && command.name.size() > nearest.size()) {
      nearest = command.name;
    }
  }
  return UsageError("there is no command ", Quoted(name), "; ",
                    nearest.empty() ? "`tensift --help` lists them"
                                    : absl::StrCat("did you mean ", Quoted(nearest), "?"));
}

std::string Overview(absl::Span<const Command> commands) {
  std::string text =
      "Selects from, assigns into and reshapes tensors on a tensift server.\n\n"
      "Usage: tensift COMMAND OPERAND... [OPTION...]\n\nCommands:\n";
  for (const Command& command : commands) {
    absl::StrAppendFormat(&text, "  %-15s%s\n", command.name, command.summary);
  }
  absl::StrAppend(&text, "\n", kOperandHelp, "\nOptions, before or after the command:\n");
  for (const Option* option : OptionsOf({.options = {&kOutput, &kDType}})) {
    absl::StrAppendFormat(
        &text, "  %-23s %s%s\n", absl::StrCat(option->names, " ", option->value), option->help,
        option->variable.empty() ? "" : absl::StrCat(" [", option->variable, "]"));
  }
  return absl::StrCat(text, "  -h,--help               Explain a command, with its own options\n",
                      "  --version               Show the client's version\n\n", kExamples, "\n",
                      ExitCodeHelp());
}

std::string Usage(const Command& command) {
  std::string usage = absl::StrCat("tensift ", command.name);
  for (const Positional& operand : command.operands) {
    absl::StrAppend(&usage, operand.required ? " " : " [", operand.name,
                    operand.required ? "" : "]");
  }
  return usage + " [OPTION...]";
}

void Declare(const Command& command, bool reads_variables, CLI::App& app) {
  app.usage("Usage: " + Usage(command));
  app.set_help_flag("-h,--help", "Show this text");
  const bool takes_tensors = std::ranges::count(command.options, kDType.names, &Option::names) > 0;
  app.footer(absl::StrCat(takes_tensors ? kOperandHelp : "", takes_tensors ? "\n" : "",
                          "Examples:\n  tensift ",
                          absl::StrJoin(command.examples, "\n  tensift ")));
  app.get_formatter()->enable_footer_formatting(false);
  app.get_formatter()->label("POSITIONALS", "OPERANDS");
  app.allow_extras();
  for (const Positional& operand : command.operands) {
    app.add_option(std::string(operand.name), CLI::callback_t(), std::string(operand.help))
        ->required(operand.required)
        ->option_text(" ");
  }
  for (const Option* option : OptionsOf(command)) {
    if (option->value.empty()) {
      app.add_flag(std::string(option->names))
          ->description(std::string(option->help))
          ->disable_flag_override();
      continue;
    }
    app.add_option(std::string(option->names), CLI::callback_t(), std::string(option->help))
        ->type_name(std::string(option->value))
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast)
        ->envname(std::string(reads_variables ? option->variable : ""));
  }
}

// What was given for the operand or option `name`.
std::vector<std::string> Given(const CLI::App& app, std::string_view name,
                               Option::Again again = Option::Again::kReplaces) {
  std::vector<std::string> given;
  for (const std::string& word : app.get_option(std::string(name))->results()) {
    if (again == Option::Again::kReplaces) given.clear();
    given.emplace_back(absl::StripPrefix(word, kShield));
  }
  if (again == Option::Again::kJoins && !given.empty()) return {absl::StrJoin(given, ",")};
  return given;
}

absl::StatusOr<Arguments> Collect(const Command& command, const CLI::App& app,
                                  Arguments arguments) {
  for (const Positional& operand : command.operands) {
    for (const std::string& text : Given(app, operand.name)) {
      arguments.operands[operand.name] = text;
    }
  }
  for (const Option* option : OptionsOf(command)) {
    const std::string_view name = option->names.substr(option->names.rfind("--"));
    for (const std::string& text : Given(app, name, option->again)) {
      const absl::Status set = option->set(text, arguments);
      if (!set.ok()) return UsageError(name, ": ", set.message());
    }
  }
  return arguments;
}

// The first word that the command has no use for, as a mistake.
absl::Status CheckNothingRemains(const Command& command, const CLI::App& app) {
  for (const std::string& word : app.remaining()) {
    if (word == "--") continue;
    if (IsOption(word)) {
      return UsageError(command.name, " has no option ", Quoted(word.substr(0, word.find('='))),
                        "; see `tensift ", command.name, " --help`");
    }
    return UsageError(
        Quoted(absl::StripPrefix(word, kShield)),
        " is one operand too many; quote an operand that has spaces\nUsage: ", Usage(command));
  }
  return absl::OkStatus();
}

// The arguments, or the command's help.
using Parsed = std::variant<Arguments, std::string>;

// What is `inherited` has taken in the environment already.
absl::StatusOr<Parsed> Parse(const Command& command, std::vector<std::string> words,
                             std::optional<Arguments> inherited) {
  CLI::App app(absl::StrCat(command.summary, "."));
  Declare(command, /*reads_variables=*/!inherited, app);
  for (std::string& word : words) {
    if (!IsOption(word)) word.insert(0, kShield);
  }
  std::ranges::reverse(words);  // CLI11 takes them from the back.
  try {
    app.parse(words);
  } catch (const CLI::CallForHelp&) {
    return app.help();
  } catch (const CLI::ParseError& mistake) {
    RETURN_IF_ERROR(CheckNothingRemains(command, app));
    return UsageError(mistake.what(), "\nUsage: ", Usage(command));
  }
  RETURN_IF_ERROR(CheckNothingRemains(command, app));
  return Collect(command, app, std::move(inherited).value_or(Arguments()));
}

}  // namespace

absl::StatusOr<std::variant<Invocation, std::string>> ParseCommandLine(
    std::vector<std::string> words, absl::Span<const Command> commands) {
  std::optional<std::string> name = TakeCommandName(words, commands);
  if (name == "help") {
    name = TakeCommandName(words, commands);
    words = {"--help"};
  }
  if (!name) {
    const auto has = [&](std::string_view word) { return std::ranges::count(words, word) > 0; };
    if (has("--help") || has("-h")) return Overview(commands);
    if (has("--version")) return absl::StrCat("tensift ", Version(), "\n");
    return UsageError("give a command\n\n", absl::StripSuffix(Overview(commands), "\n"));
  }
  ASSIGN_OR_RETURN(const Command* command, FindCommand(*name, commands));

  const auto beside = command->inherit ? std::ranges::find(words, kBeside) : words.end();
  ASSIGN_OR_RETURN(Parsed first, Parse(*command, {words.begin(), beside}, std::nullopt));
  auto* const arguments = std::get_if<Arguments>(&first);
  if (arguments == nullptr) return std::get<std::string>(first);
  if (beside != words.end()) {
    absl::StatusOr<Parsed> second =
        Parse(*command, {beside + 1, words.end()}, command->inherit(*arguments));
    RETURN_IF_ERROR(Within("after --beside", second.status()));
    if (const auto* help = std::get_if<std::string>(&*second)) return *help;
    arguments->beside.push_back(std::get<Arguments>(*std::move(second)));
  }
  return Invocation{command, std::move(*arguments)};
}

}  // namespace tensift::cli
