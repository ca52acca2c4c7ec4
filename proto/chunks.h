// A tensor's elements in transit: cut into chunks by the sender, put together by the receiver.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "core/program/program.h"
#include "tensift/v1/tensor.pb.h"

namespace tensift::proto {

class Splitter {
 public:
  // Tensors that have no elements get no chunks.
  explicit Splitter(TensorMap tensors);

  bool done() const { return pending_.empty(); }

  // Shares the bytes with the chunk, and lets go of each tensor after its last. Needs !done().
  void Next(v1::Chunk& chunk);

 private:
  TensorMap pending_;
  int64_t sent_ = 0;  // Of the first pending tensor.
};

class Assembler {
 public:
  // Bytes that have been checked, and the place where they belong.
  struct Piece {
    void Copy() const;

    absl::Cord bytes;
    Tensor tensor;
    int64_t offset = 0;
  };

  // `role` is what messages call a tensor: "input" or "output".
  explicit Assembler(std::string_view role) : role_(role) {}

  // Fills `tensor`, the header of `message`, from the message's own elements or else from later
  // chunks. If it has no buffer, its elements are not wanted: all or none may come, and are
  // dropped. It leaves alone one that lies in shared memory.
  absl::Status Expect(const std::string& name, const v1::Tensor& message, const Tensor& tensor);

  // Of all the tensors that it fills.
  int64_t expected_bytes() const;

  absl::Status Add(const v1::Chunk& chunk);
  // Add in two halves: the caller copies the piece when it suits, in order and before Finish.
  absl::StatusOr<Piece> Accept(const v1::Chunk& chunk);

  // Copies a part that comes out of order, as in UploadPartRequest. One thread may call this while
  // another takes chunks.
  absl::Status Place(const v1::Chunk& part, int64_t offset);

  // Checks that every expected byte has come, and lets go of the buffers.
  absl::Status Finish();

 private:
  struct Target {
    bool IsComplete() const;

    Tensor tensor;
    int64_t received = 0;      // By chunks.
    std::vector<bool> placed;  // For each MiB, whether a part has brought it. Empty if none has.
  };

  absl::Status CheckName(const std::string& name) const;
  absl::StatusOr<Piece> Locate(const std::string& name, const absl::Cord& bytes);
  absl::Status Blame(std::string_view name, const absl::Status& status) const;

  std::string_view role_;
  std::map<std::string, Target, std::less<>> targets_;
};

}  // namespace tensift::proto
