// Lets the Python tests hold the readers, writers and printer against NumPy itself.
//
//   file_driver IN OUT   copies every tensor of IN to OUT
//   file_driver IN       prints them, each followed by a form feed
#include <iostream>

#include "core/base/error.h"
#include "core/files/files.h"
#include "core/text/print.h"

namespace tensift {
namespace {

absl::Status Run(const char* in, const char* out) {
  ASSIGN_OR_RETURN(const auto tensors, ReadTensors(in, {.raw_dtype = DType::kBFloat16}));
  if (out != nullptr) return WriteTensors(out, tensors);
  for (const NamedTensor& named : tensors) std::cout << FormatTensor(named.tensor) << '\f';
  return absl::OkStatus();
}

}  // namespace
}  // namespace tensift

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  const absl::Status status = tensift::Run(argv[1], argv[2]);
  std::cerr << status.message();
  return status.ok() ? 0 : 1;
}
