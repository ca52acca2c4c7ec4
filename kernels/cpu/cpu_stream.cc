#include "kernels/cpu/cpu_stream.h"

#include <cstring>
#include <variant>

#include "kernels/cpu/run.h"
#include "kernels/cpu/simd/simd.h"

namespace tensift::kernels {
namespace {

class CpuStream : public Stream {
 public:
  explicit CpuStream(Threads& threads) : pieces_(threads) {}

  Allocator* device_memory() override { return nullptr; }

  void Upload(const void* host, void* device, int64_t bytes) override {
    if (pieces_.ok()) std::memcpy(device, host, bytes);
  }

  void Download(const void* device, void* host, int64_t bytes) override {
    if (pieces_.ok()) std::memcpy(host, device, bytes);
  }

  // Tiles live on the threads' stacks.
  int64_t ScratchBytes(const Primitive&) override { return 0; }

  void Launch(const Primitive& primitive, void*) override {
    if (pieces_.ok()) std::visit([&](const auto& work) { cpu::Run(work, pieces_); }, primitive);
  }

  absl::Status Wait() override { return pieces_.TakeStatus(); }

 private:
  cpu::Pieces pieces_;
};

}  // namespace

std::unique_ptr<Stream> NewCpuStream(Threads& threads) {
  return std::make_unique<CpuStream>(threads);
}

std::string_view SimdTarget() { return simd::TargetName(); }

}  // namespace tensift::kernels
