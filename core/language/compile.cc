#include "core/language/compile.h"

#include <utility>

#include "absl/strings/strip.h"
#include "core/base/error.h"
#include "core/language/interpreter.h"
#include "core/language/syntax.h"
#include "core/language/words.h"

namespace tensift {
namespace {

absl::Status CheckVariable(std::string_view name) {
  if (language::IsVariableName(name)) return absl::OkStatus();
  return Error(Reason::kInvalidProgram, "a text cannot have a variable ", Quoted(name),
               "; a name is made of ASCII letters, digits and underscores, and is no keyword");
}

}  // namespace

absl::StatusOr<Program> TextProgram(std::string text, const Variables& variables,
                                    TextOptions options) {
  Program program{.text = ProgramText{.source = std::move(text),
                                      .writes = options.writes,
                                      .if_versions = std::move(options.if_versions)}};
  for (const auto& [name, value] : variables) {
    RETURN_IF_ERROR(CheckVariable(name));
    const auto* call = value.get_if<Expr::Call>();
    if (const auto* mistake = value.get_if<absl::Status>()) return Within(name, *mistake);
    if (const auto* tensor = value.get_if<Tensor>()) {
      program.inputs.emplace(name, *tensor);
    } else if (const auto* number = value.get_if<Scalar>()) {
      program.text->parameters.emplace(name, *number);
    } else if (const auto* load = std::get_if<op::Load>(&call->operation)) {
      program.text->parameters.emplace(name, load->name);
    } else {
      return Error(
          Reason::kInvalidProgram, "the variable ", Quoted(name),
          " must be a number, a tensor or a resident tensor; compute the rest in the text");
    }
  }
  return program;
}

std::vector<Tensor> ResultsOf(const Reply& reply) {
  if (const auto only = reply.outputs.find(kDefaultResultName); only != reply.outputs.end()) {
    return {only->second};
  }
  std::vector<Tensor> results;
  while (true) {
    const auto next = reply.outputs.find(absl::StrCat(kDefaultResultName, "_", results.size()));
    if (next == reply.outputs.end()) return results;
    results.push_back(next->second);
  }
}

absl::StatusOr<Program> Compile(Program program, const Limits& limits,
                                const OperandReader& reader) {
  const ProgramText text = *std::exchange(program.text, std::nullopt);
  if (std::ssize(text.source) > kMaxTextBytes) {
    return Error(Reason::kLimitExceeded, "the text has ", text.source.size(),
                 " bytes; the limit is ", kMaxTextBytes, "; send large lists as inputs");
  }
  for (const auto& [name, value] : text.parameters) RETURN_IF_ERROR(CheckVariable(name));
  // An editor may have put a byte order mark first.
  const std::string_view source = absl::StripPrefix(text.source, "\uFEFF");
  ASSIGN_OR_RETURN(const std::vector<language::Statement> statements,
                   language::ReadStatements(Scanner(source, Scanner::Style::kLines), reader));
  ASSIGN_OR_RETURN(program,
                   language::Interpret(statements, source, text, std::move(program), limits));
  for (const auto& [count, what] : {std::pair(std::ssize(program.inputs), "inputs and lists"),
                                    std::pair(std::ssize(program.outputs), "outputs")}) {
    if (count <= limits.max_operands) continue;
    return Error(Reason::kLimitExceeded, "the text has ", count, " ", what, "; the limit is ",
                 limits.max_operands, ", by --max-operands");
  }
  return program;
}

}  // namespace tensift
