// What people type: each text is read as a literal, an index, an expression and a program.

#include "core/language/compile.h"
#include "core/language/parse.h"
#include "core/program/program_builder.h"
#include "core/text/literal.h"
#include "core/text/print.h"
#include "proto/tensor_codec.h"
#include "server/ops/rehearse.h"
#include "tests/fuzz/checks.h"

namespace tensift::fuzz {
namespace {

// What parses must make a program that a server can follow, or else be refused cleanly.
Verdict Build(const absl::StatusOr<Expr>& value) {
  if (!value.ok()) return Refusal(value.status());
  ProgramBuilder builder;
  builder.Output(*value);
  const absl::StatusOr<Program> program = builder.Build();
  if (!program.ok()) return Refusal(program.status());
  RETURN_IF_ERROR(Within("the builder's program", ops::Plan::Of(*program).status()));
  return Outcome::kAccepted;
}

// A text's program is rehearsed too, on tensors of a few shapes.
Verdict Rehearse(std::string_view text) {
  const Variables variables = {{"x", Tensor{DType::kFloat32, {4, 3}}},
                               {"i", Tensor{DType::kInt64, {4}}},
                               {"z", 0.5},
                               {"t", Load("t")}};
  ASSIGN_OR_RETURN(Program with_text, TextProgram(std::string(text), variables, {.writes = true}));
  absl::StatusOr<Program> program = Compile(std::move(with_text));
  if (!program.ok()) return Refusal(program.status());
  const absl::StatusOr<ops::Plan> plan = ops::Plan::Of(*std::move(program));
  RETURN_IF_ERROR(Within("the text's program", plan.status()));
  ops::Holdings holdings;
  for (const auto& [name, is_written] : plan->residents()) {
    holdings.residents[name] = {name == "t" ? DType::kInt8 : DType::kFloat64, {4, 3}};
  }
  const auto forecast = ops::Rehearse(*plan, holdings, [](int64_t bytes) { return bytes; });
  return forecast.ok() ? Outcome::kAccepted : Refusal(forecast.status());
}

absl::StatusOr<Expr> Indexed(std::string_view text) {
  ASSIGN_OR_RETURN(const Index<Expr> index, ParseIndex(text));
  return GetItem(Load("x"), index);
}

}  // namespace

Verdict TryText(std::string_view text) {
  const auto dtype = proto::DecodeDType(static_cast<int>(1 + text.size() % v1::Dtype_MAX));
  const absl::StatusOr<Tensor> tensor = ParseTensor(text, dtype.value());
  if (!tensor.ok()) RETURN_IF_ERROR(Refusal(tensor.status()).status());
  if (tensor.ok() && FormatTensor(*tensor).empty()) return Finding("it prints as nothing");

  const absl::StatusOr<Expr> expression = ParseExpression(text);
  if (ParseLiteral(text).ok()) {
    RETURN_IF_ERROR(Within("a literal is no expression", expression.status()));
  }
  ASSIGN_OR_RETURN(const Outcome as_expression, Build(expression));
  ASSIGN_OR_RETURN(const Outcome as_index, Build(Indexed(text)));
  ASSIGN_OR_RETURN(const Outcome as_program, Rehearse(text));
  if (as_program == Outcome::kAccepted) return as_program;
  return as_index == Outcome::kAccepted ? as_index : as_expression;
}

Seeds TextSeeds() {
  return {
      "0, ..., [1, 2], ::-1",
      "(None, np.newaxis, Ellipsis, True, -1:None:+2,)",
      "[[True, False], [False, True]], ()",
      "(@points[:, 2] > 0.5) & ~isnan(@weights) | np.isfinite(@'my points') ^ (@a/b-c != 1)",
      "abs(-@x[@i[0]][1:] * 2 - 1 / 3) <= +4",
      "[[1.5e-3, -inf], [nan, 1_000.], [.5, 1e400]]",
      "(1+2j, -0.5J, infj, (3-1e3j),)",
      "[0x7f, 0b101, 0o17, -9223372036854775808, 18446744073709551615]",
      "9223372036854775807 + 1 - -9223372036854775808 * 3 / 0",
      "np.mean(@x[:argmax(@i):-@i[0]] ** -2 // 3 % 4 << 1, axis=(0, -1), dtype='float32')",
      "concatenate([topk(@x, 2, largest=False)[1], unique(@i, return_counts=True)[-1]], None)",
      "@t[@t < 0, 1:] **= -@u",
      "low = t < z  # Below.\nt[low] = [1, -2, 300][0]; @u.append(x[:len(x) // 2]); low.sum(), @u",
      "n, d = x.shape; a = b = zeros((n, d), dtype=x.dtype); a += 1; b.reshape(d, -1).T[::-1]",
      "v, j = x.topk(2); np.add.at(x, (i[:, None], j), v); x.sort(axis=0); @'a b' = x[nonzero(x)]",
      "x[0], x[1] = x[1], [x.min(), pi, int(x.size * z)]; \\\n masked_select(x, x > 0)",
      "[[], [[]]]",
      "@x and 1 < 2 < 3 ** 4 // 5 % 6 = \"\xC3\xA9\"",
      "[1, 2\n",
  };
}

}  // namespace tensift::fuzz
