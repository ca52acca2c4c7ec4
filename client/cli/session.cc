#include "client/cli/session.h"

#include <algorithm>
#include <cstdio>
#include <utility>
#include <variant>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "client/cli/output.h"
#include "client/cli/progress_bar.h"
#include "core/program/name_hint.h"
#include "core/text/literal.h"

namespace tensift::cli {
namespace {

// The name of the resident tensor that `value` is, or null.
const std::string* ResidentName(const Expr& value) {
  const auto* call = value.get_if<Expr::Call>();
  const auto* load = call ? std::get_if<op::Load>(&call->operation) : nullptr;
  return load ? &load->name : nullptr;
}

bool IsList(std::string_view text) {
  const absl::StatusOr<Literal> literal = ParseLiteral(text);
  return literal.ok() && std::holds_alternative<Tensor>(*literal);
}

template <class T>
Expr OrMistake(std::string_view name, const absl::StatusOr<T>& value) {
  return value.ok() ? Expr(*value) : Expr(Within(name, value.status()));
}

// Whoever wrote `@a/2` may have meant a division.
absl::Status WithNameHint(const Program& program, const absl::Status& refusal) {
  if (ReasonOf(refusal) != Reason::kNotFound) return refusal;
  for (const Step& step : program.steps) {
    const auto* load = std::get_if<op::Load>(&step.operation);
    // The server gives the hint itself for a step that has a place.
    if (load && !step.place.is_known() &&
        absl::StrContains(refusal.message(), Quoted(load->name))) {
      return Error(Reason::kNotFound, refusal.message(), HintForName(load->name));
    }
  }
  return refusal;
}

void ShowStats(const Stats& stats) {
  using Millis = std::chrono::duration<double, std::milli>;
  absl::FPrintF(stderr, "%s: queued %.3f ms, computed %.3f ms, held %s at most\n", stats.device,
                Millis(stats.queue_time).count(), Millis(stats.compute_time).count(),
                FormatBytes(stats.peak_bytes));
}

}  // namespace

Session::Session(const Arguments& arguments, Client client)
    : arguments_(arguments), client_(std::move(client)), operands_(arguments.dtype) {}

Expr Session::Plain(std::string_view name) { return OrMistake(name, operands_.Read(Text(name))); }

Expr Session::Mask() {
  const absl::StatusOr<Tensor> literal = ParseTensor(Text("MASK"));
  return literal.ok() && literal->size() == 0 ? Typed("MASK", DType::kBool) : Plain("MASK");
}

Expr Session::Data(std::string_view name) {
  return ParseLiteral(Text(name)).ok() ? Typed(name, TakeDType()) : Plain(name);
}

Expr Session::Side(std::string_view name) { return IsList(Text(name)) ? Data(name) : Plain(name); }

Expr Session::ValueFor(const Expr& x, std::string_view name) {
  if (!IsList(Text(name))) return Plain(name);
  if (const auto* tensor = x.get_if<Tensor>()) return Typed(name, tensor->dtype);
  const absl::StatusOr<Tensor> header = client_.EvaluateShape(x);
  return header.ok() ? Typed(name, header->dtype) : Expr(header.status());
}

absl::StatusOr<Index<Expr>> Session::IndexOf(std::string_view name) {
  absl::StatusOr<Index<Expr>> index = operands_.ReadIndex(Text(name));
  RETURN_IF_ERROR(Within(name, index.status()));
  return index;
}

absl::StatusOr<Program> Session::ProgramOf(std::string_view name) {
  Variables variables;
  for (const auto& [variable, operand] : arguments_.parameters) {
    variables.emplace(variable, IsList(operand)
                                    ? OrMistake("--param", ParseTensor(operand, TakeDType()))
                                    : OrMistake("--param", operands_.Read(operand)));
  }
  ASSIGN_OR_RETURN(Program program, TextProgram(Text(name), variables, {.writes = true}));
  return operands_.CompileText(std::move(program));
}

std::optional<DType> Session::TakeDType() {
  dtype_taken_ = true;
  return arguments_.dtype;
}

Expr Session::Typed(std::string_view name, std::optional<DType> dtype) {
  return OrMistake(name, ParseTensor(Text(name), dtype));
}

absl::Status Session::Deliver(const Expr& result, const std::optional<Expr>& subject) {
  ProgramBuilder builder;
  const std::string name = builder.Output(result);
  ASSIGN_OR_RETURN(const Program program, builder.Build());
  ASSIGN_OR_RETURN(const std::optional<FileName> file, ChooseOutput(subject));
  ASSIGN_OR_RETURN(const Reply reply, Run(program));
  return Show(reply.outputs.at(name), file);
}

absl::Status Session::Update(const Expr& x, const Expr& changed) {
  if (const std::string* resident = ResidentName(x)) return Store(*resident, changed);
  if (arguments_.store.if_version && !x.get_if<absl::Status>()) {
    return UsageError("--if-version needs X to be a resident tensor, as in @points");
  }
  return Deliver(changed, x);
}

absl::Status Session::Store(const std::string& name, const Expr& value) {
  ProgramBuilder builder;
  const std::string output = arguments_.output ? builder.Output(value) : "";
  builder.Store(name, value, arguments_.store);
  ASSIGN_OR_RETURN(const Program program, builder.Build());
  ASSIGN_OR_RETURN(const std::optional<FileName> file, ChooseOutput({}));
  ASSIGN_OR_RETURN(const Reply reply, Run(program));
  for (const Resident& resident : reply.residents) {
    if (resident.name == name) absl::PrintF("%s\n", Summary(resident));
  }
  if (!file) return absl::OkStatus();
  return Within("the resident tensor has changed, but its copy was not written",
                WriteOutput(*file, reply.outputs.at(output)));
}

absl::Status Session::Append(const std::string& name, const Expr& rows) {
  ProgramBuilder builder;
  builder.Append(name, rows, arguments_.store.if_version);
  ASSIGN_OR_RETURN(const Program program, builder.Build());
  ASSIGN_OR_RETURN(Reply reply, Run(program));
  const auto [start, stop] = reply.appended[name];
  for (const Resident& resident : reply.residents) {
    if (resident.name == name) absl::PrintF("%s, new rows %d:%d\n", Summary(resident), start, stop);
  }
  return absl::OkStatus();
}

absl::Status Session::Watch(const Expr& value) {
  ASSIGN_OR_RETURN(Watcher watcher, client_.Watch(value));
  RETURN_IF_ERROR(CheckDTypeIsUsed());
  ASSIGN_OR_RETURN(const std::optional<FileName> file, ChooseOutput({}));
  for (int64_t answers = 0; answers != arguments_.count; ++answers) {
    bool has_said = false;
    const auto say_once = [&has_said](const absl::Status& failure) {
      if (std::exchange(has_said, true)) return;
      absl::FPrintF(stderr, "tensift: trying again after: %s\n", failure.message());
    };
    ASSIGN_OR_RETURN(const Reply reply,
                     watcher.Next({.timeout = arguments_.client.timeout, .on_retry = say_once}));
    for (const Resident& resident : reply.residents) {
      if (arguments_.versions) absl::PrintF("%s\n", Summary(resident));
    }
    if (arguments_.stats) ShowStats(reply.stats);
    RETURN_IF_ERROR(Show(reply.outputs.begin()->second, file));
    if (std::fflush(stdout) != 0) break;  // Main says why.
  }
  return absl::OkStatus();
}

absl::StatusOr<std::optional<FileName>> Session::ChooseOutput(
    const std::optional<Expr>& subject) const {
  if (!arguments_.output) return std::nullopt;
  return ChooseOutputMember(FileName::Parse(arguments_.output->native()),
                            subject ? operands_.FileOf(*subject) : std::nullopt);
}

absl::Status Session::CheckDTypeIsUsed() const {
  if (!arguments_.dtype || dtype_taken_ || operands_.HasReadFileOf(*arguments_.dtype)) {
    return absl::OkStatus();
  }
  return UsageError(
      "--dtype ", *arguments_.dtype, " applies to no operand here: it is for ",
      "literals, and for files that do not name their dtype; `tensift cast` converts");
}

absl::StatusOr<Reply> Session::Run(const Program& program) {
  RETURN_IF_ERROR(CheckDTypeIsUsed());
  absl::StatusOr<Reply> reply = client_.Run(program, ProgressBar().Options());
  if (!reply.ok()) return WithNameHint(program, reply.status());
  if (arguments_.stats) ShowStats(reply->stats);
  return reply;
}

std::string Summary(const Resident& resident) {
  return absl::StrCat(resident.name, ": ", resident.dtype, " ", FormatShape(resident.shape),
                      ", version ", resident.version);
}

}  // namespace tensift::cli
