// What the targets share.
#pragma once

#include <algorithm>
#include <cstring>
#include <string_view>

#include "absl/strings/ascii.h"
#include "core/base/error.h"
#include "core/base/units.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "google/protobuf/message.h"
#include "proto/screen.h"
#include "tests/fuzz/targets.h"

namespace tensift::fuzz {

template <class... Parts>
absl::Status Finding(const Parts&... parts) {
  return absl::InternalError(absl::StrCat(parts...));
}

// A refusal has a reason, and its message is one line that is safe to show.
inline Verdict Refusal(const absl::Status& status) {
  if (ReasonOf(status) == Reason::kInternal) return Finding("no reason: ", status.message());
  if (std::ranges::any_of(status.message(), absl::ascii_iscntrl)) {
    return Finding("a control character in ", Quoted(status.message()));
  }
  return Outcome::kRefused;
}

// As the server reads a message. The screen gets it in pieces, as it may from the network.
inline absl::Status Receive(std::string_view bytes, google::protobuf::Message& message) {
  google::protobuf::io::ArrayInputStream pieces(bytes.data(), static_cast<int>(bytes.size()), 13);
  RETURN_IF_ERROR(proto::Screen(pieces, *message.GetDescriptor(), Limits()).status());
  if (!message.ParseFromString(bytes)) return Error(Reason::kInvalidProgram, "it does not parse");
  return absl::OkStatus();
}

// Hands out 4 MiB in all, filled with one byte. A result that depends on that byte has elements
// that nobody wrote.
class DirtyMemory : public Allocator {
 public:
  explicit DirtyMemory(uint8_t dirt) : dirt_(dirt) {}

  absl::StatusOr<Buffer> Allocate(int64_t bytes) override {
    if (bytes > left_) return Error(Reason::kMemoryLimit, "no room for ", bytes, " bytes");
    left_ -= bytes;
    ASSIGN_OR_RETURN(Buffer buffer, Heap().Allocate(bytes));
    if (bytes > 0) std::memset(buffer.data(), dirt_, bytes);
    return buffer;
  }

 private:
  uint8_t dirt_;
  int64_t left_ = 4 * kMiB;
};

}  // namespace tensift::fuzz
