// A whole select from the C++ client: x and the mask go out, and the result comes back.
// Arguments: HOST:PORT

#include "client/cpp/client.h"
#include "tests/bench/workers/worker.h"

namespace tensift::bench {
namespace {

absl::StatusOr<Job> Prepare(Setup& setup) {
  ASSIGN_OR_RETURN(const Client client, Client::Create({.address = setup.arguments[0]}));
  return [client, &setup] {
    return client.Evaluate(MaskedSelect(setup.operands.at("x"), setup.operands.at("mask")),
                           {.allocator = &setup.memory});
  };
}

}  // namespace
}  // namespace tensift::bench

int main(int argc, char** argv) {
  return tensift::bench::Serve(argc, argv, tensift::bench::Prepare);
}
