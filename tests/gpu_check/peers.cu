#include <cub/device/device_select.cuh>

#include "tests/gpu_check/peers.h"

namespace tensift {
namespace {

const char* Explain(cudaError_t error) {
  return error == cudaSuccess ? nullptr : cudaGetErrorString(error);
}

}  // namespace

const char* DeviceCopy(const void* from, void* to, int64_t bytes) {
  const cudaError_t error = cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, nullptr);
  return Explain(error != cudaSuccess ? error : cudaStreamSynchronize(nullptr));
}

const char* CubSelect::Run() {
  const cudaError_t error =
      cub::DeviceSelect::Flagged(workspace, workspace_bytes, x, mask, out, device_count, size);
  if (error != cudaSuccess || workspace == nullptr) return Explain(error);
  return Explain(cudaMemcpy(&count, device_count, sizeof count, cudaMemcpyDeviceToHost));
}

}  // namespace tensift
