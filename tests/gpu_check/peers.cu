#include <cub/device/device_select.cuh>

#include "tests/gpu_check/peers.h"

namespace tensift {

cudaError_t DeviceCopy(const void* from, void* to, int64_t bytes) {
  const cudaError_t error = cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, nullptr);
  return error != cudaSuccess ? error : cudaStreamSynchronize(nullptr);
}

cudaError_t CubSelect::Run() {
  const cudaError_t error =
      cub::DeviceSelect::Flagged(workspace, workspace_bytes, x, mask, out, device_count, size);
  if (error != cudaSuccess || workspace == nullptr) return error;
  return cudaMemcpy(&count, device_count, sizeof count, cudaMemcpyDeviceToHost);
}

}  // namespace tensift
