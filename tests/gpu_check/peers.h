// What the kernels are measured against, on the current device. Each call waits for its work, and
// returns null or CUDA's word for what went wrong.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tensift {

const char* DeviceCopy(const void* from, void* to, int64_t bytes);

// cub::DeviceSelect::Flagged, and the fetch of its count.
struct CubSelect {
  // With no workspace, only sets `workspace_bytes`.
  const char* Run();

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
