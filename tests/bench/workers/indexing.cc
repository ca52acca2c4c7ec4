// Indexing through the server's operations, on one thread, checks and lowering included.
// Arguments: INDEX for x[INDEX], or INDEX NAME for x[INDEX] = NAME. An index may name operands.

#include <utility>

#include "core/language/parse.h"
#include "core/program/program_builder.h"
#include "tests/bench/workers/one_thread.h"
#include "tests/bench/workers/worker.h"
#include "tests/server/ops/without_store.h"

namespace tensift::bench {
namespace {

absl::StatusOr<Program> BuildProgram(const Setup& setup) {
  const auto operand = [&](Scanner& scanner) -> std::optional<Expr> {
    for (const auto& [name, tensor] : setup.operands) {
      if (scanner.ConsumeWord(name)) return tensor;
    }
    return std::nullopt;
  };
  ASSIGN_OR_RETURN(const Index<Expr> index, ParseIndex(setup.arguments[0], operand));
  const Tensor& x = setup.operands.at("x");
  ProgramBuilder builder;
  builder.Output(setup.arguments.size() == 1
                     ? GetItem(x, index)
                     : SetItem(x, index, setup.operands.at(setup.arguments[1])));
  return builder.Build();
}

absl::StatusOr<Job> Prepare(Setup& setup) {
  ASSIGN_OR_RETURN(const Program program, BuildProgram(setup));
  return [program, &setup]() -> absl::StatusOr<Tensor> {
    // With a handle of its own the request writes x in place, as it would an input that was sent.
    Program request = program;
    Buffer& x = request.inputs.at("x").buffer;
    x = Buffer(std::make_shared<Buffer>(x), x.data(), x.size());
    ops::Context context(OneThreadStream(), setup.memory, setup.memory);
    ASSIGN_OR_RETURN(const TensorMap outputs, ops::Execute(std::move(request), context));
    return outputs.begin()->second;
  };
}

}  // namespace
}  // namespace tensift::bench

int main(int argc, char** argv) {
  return tensift::bench::Serve(argc, argv, tensift::bench::Prepare);
}
