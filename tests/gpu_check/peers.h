// What the kernels are measured against, on the current device. Each call waits for its work.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

namespace tensift {

cudaError_t DeviceCopy(const void* from, void* to, int64_t bytes);

// cub::DeviceSelect::Flagged, and the fetch of its count.
struct CubSelect {
  // With no workspace, only sets `workspace_bytes`.
  cudaError_t Run();

  const float* x;
  const bool* mask;
  int64_t size;
  float* out;
  int* device_count;
  void* workspace = nullptr;
  size_t workspace_bytes = 0;
  int count = 0;
};

}  // namespace tensift
