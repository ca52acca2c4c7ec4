// An edit is the unit of a patch on disk: where some elements lie, and their new bytes. Applying
// one does no arithmetic, so it gives the same bits in every release and on every device.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/files/elements.h"
#include "core/tensor/layout.h"
#include "server/store/disk/canvas.h"

namespace tensift::store {

// No edit names more elements.
inline constexpr int64_t kMaxEditElements = 1 << 20;

// It writes the element at outer.OffsetOf(i) + offsets[j] + inner.OffsetOf(k), for each (i, j, k)
// in row-major order. Each (i, j) is a *row*. Of two writes to one element, the later stays.
//
//   t[[7, 2]] = 0 for a float32 t (9, 4):  offsets {28, 8}, inner {{4, 1}}, values of 4 bytes
struct Edit {
  int64_t rows() const;

  int width = 1;  // Of an element, in bytes.
  Layout outer;
  // Unless it is empty, one bit for each i, lowest first. An i whose bit is false is left out.
  std::vector<uint64_t> mask;
  std::vector<int64_t> offsets = {0};
  Layout inner;
  // An element for each write, or one for all.
  std::string values;
};

// Appends the edit in the form that docs/durability.md gives.
void Encode(const Edit& edit, std::string& out);

// Takes one edit from `source`. Refuses one that would reach outside a tensor of `tensor_bytes`.
absl::StatusOr<Edit> DecodeEdit(ByteSource source, int64_t tensor_bytes);

absl::Status Apply(const Edit& edit, Canvas& canvas);

// The bytes of a file that take about as long to load as the edit takes to apply.
int64_t WeightOf(const Edit& edit);

}  // namespace tensift::store
