// The main job, through each header that the manual names.
#include <iostream>
#include <string>

#include "tensift/client.h"
#include "tensift/files.h"
#include "tensift/literal.h"
#include "tensift/parse.h"
#include "tensift/print.h"

namespace {

using tensift::Client, tensift::Expr, tensift::Load, tensift::Program, tensift::ProgramBuilder,
    tensift::Reply, tensift::Tensor;

absl::Status Job(const std::string& address) {
  ABSL_ASSIGN_OR_RETURN(const Client client, Client::Create({.address = address}));
  ABSL_ASSIGN_OR_RETURN(const Tensor x, tensift::ReadTensor("x.npz"));
  ABSL_ASSIGN_OR_RETURN(const Tensor mask, tensift::ReadTensor("mask.npy"));
  ABSL_ASSIGN_OR_RETURN(const Tensor like, tensift::ReadTensor("like.npy"));
  for (const auto& [file, value] : {std::pair{"selected.npy", MaskedSelect(x, mask)},
                                    {"assigned.npy", MaskedAssign(x, mask, -1)},
                                    {"reshaped.npy", ReshapeLike(x, like)}}) {
    ABSL_ASSIGN_OR_RETURN(const Tensor result, client.Evaluate(value));
    ABSL_RETURN_IF_ERROR(WriteTensor(file, result));
  }

  ABSL_ASSIGN_OR_RETURN(const Tensor small, tensift::ParseTensor("[1, -2, -3]"));
  ABSL_RETURN_IF_ERROR(client.Put("t", small).status());
#include "manual/builder.inc"
  ABSL_ASSIGN_OR_RETURN(const Expr missing, tensift::ParseExpression("@missing > 0"));
  std::cout << Name(tensift::ReasonOf(client.Evaluate(missing).status())) << "\n"
            << tensift::Version() << "\n";
  return absl::OkStatus();
}

}  // namespace

int RunJob(const std::string& address) {
  const absl::Status status = Job(address);
  if (!status.ok()) std::cerr << status << "\n";
  return status.ok() ? 0 : 1;
}
