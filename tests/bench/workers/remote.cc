// Whole calls from the C++ client. Arguments: ADDRESS CALLERS CALLS [shared|put|get]
//
// By default x and the mask go out, and the selection comes back. With "shared" all three lie in
// the client's shared memory. The other two move x to and from the resident tensor "x".

#include <algorithm>

#include "client/cpp/client.h"
#include "tests/bench/workers/crowd.h"

namespace tensift::bench {
namespace {

absl::StatusOr<Job> CallOf(const Client& client, Setup& setup, std::string_view kind) {
  const Tensor& x = setup.operands.at("x");
  Allocator* const memory = kind == "shared" ? &client.shared_memory() : &setup.memory;
  if (kind == "get") return [=] { return client.Evaluate(Load("x"), {.allocator = memory}); };
  if (kind == "put") {
    return [client, &x]() -> absl::StatusOr<Tensor> {
      RETURN_IF_ERROR(client.Put("x", x).status());
      return x;
    };
  }
  for (auto& [name, operand] : setup.operands) {
    if (kind != "shared") break;
    ASSIGN_OR_RETURN(Buffer shared, memory->Allocate(operand.byte_size()));
    std::copy_n(operand.buffer.data(), shared.size(), shared.data());
    operand.buffer = std::move(shared);
  }
  return [client, memory, &x, &mask = setup.operands.at("mask")] {
    return client.Evaluate(MaskedSelect(x, mask), {.allocator = memory});
  };
}

absl::StatusOr<Job> Prepare(Setup& setup) {
  const std::vector<std::string>& words = setup.arguments;
  ASSIGN_OR_RETURN(const Client client, Client::Create({.address = words[0]}));
  ASSIGN_OR_RETURN(const Job call, CallOf(client, setup, words.size() > 3 ? words[3] : ""));
  return Crowd(call, words[1], words[2]);
}

}  // namespace
}  // namespace tensift::bench

int main(int argc, char** argv) {
  return tensift::bench::Serve(argc, argv, tensift::bench::Prepare);
}
