// Whole selects from the C++ client: x and the mask go out, and the result comes back.
// Arguments: HOST:PORT CALLERS CALLS

#include "client/cpp/client.h"
#include "tests/bench/workers/crowd.h"

namespace tensift::bench {
namespace {

absl::StatusOr<Job> Prepare(Setup& setup) {
  ASSIGN_OR_RETURN(const Client client, Client::Create({.address = setup.arguments[0]}));
  const auto select = [client, &setup] {
    return client.Evaluate(MaskedSelect(setup.operands.at("x"), setup.operands.at("mask")),
                           {.allocator = &setup.memory});
  };
  return Crowd(select, setup.arguments[1], setup.arguments[2]);
}

}  // namespace
}  // namespace tensift::bench

int main(int argc, char** argv) {
  return tensift::bench::Serve(argc, argv, tensift::bench::Prepare);
}
