// The masked kernels alone, on one thread. Arguments: select|fill|assign bytes|bits
//
// A run starts from the mask as bool bytes or as packed bits, and counts it if the kernel needs
// that. Fill writes values[0] to x, and assign all the values.

#include "tests/bench/workers/one_thread.h"
#include "tests/bench/workers/worker.h"

namespace tensift::bench {
namespace {

class MaskedJob {
 public:
  explicit MaskedJob(Setup& setup)
      : setup_(setup),
        x_(setup.operands.at("x")),
        words_(CeilDiv(x_.size(), kernels::kWordBits)),
        counts_(CeilDiv(x_.size(), kernels::kBlockBits) + 1) {
    Pack();
  }

  absl::StatusOr<Tensor> operator()() {
    const std::string& kernel = setup_.arguments.at(0);
    const int width = Width(x_.dtype);
    const Layout all = Layout::Contiguous(x_.size());
    const kernels::Mask mask{{words_.data(), all}, counts_.data()};
    if (setup_.arguments.at(1) == "bytes") Pack();
    if (kernel != "fill") Launch(kernels::CountBits{words_.data(), x_.size(), counts_.data()});

    if (kernel == "select") {
      ASSIGN_OR_RETURN(Tensor out, Tensor::Allocate(x_.dtype, {counts_.back()}, setup_.memory));
      Launch(kernels::Compress{width, {x_.buffer.data(), all}, mask, out.buffer.data()});
      return out;
    }
    const void* values = setup_.operands.at("values").buffer.data();
    if (kernel == "fill") {
      const kernels::Source constant{values, {.axes = {{x_.size(), 0}}}};
      Launch(kernels::Blend{width, constant, mask.bits, x_.buffer.data()});
    } else {
      Launch(kernels::Expand{width, values, mask, x_.buffer.data()});
    }
    return x_;
  }

 private:
  // The CPU stream needs no scratch, and has finished when it returns.
  static void Launch(const kernels::Primitive& work) { OneThreadStream().Launch(work, nullptr); }

  void Pack() {
    const void* bools = setup_.operands.at("mask").buffer.data();
    Launch(kernels::PackBits{DType::kBool, bools, x_.size(), words_.data()});
  }

  Setup& setup_;
  Tensor x_;
  std::vector<uint64_t> words_;
  std::vector<int64_t> counts_;
};

}  // namespace
}  // namespace tensift::bench

int main(int argc, char** argv) {
  using tensift::bench::Job;
  return tensift::bench::Serve(argc, argv, [](tensift::bench::Setup& setup) {
    return Job(tensift::bench::MaskedJob(setup));
  });
}
