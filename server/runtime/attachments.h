// The memory that callers on this host share with the server. See docs/shared-memory.md.
#pragma once

#include <sys/un.h>

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>

#include "absl/status/statusor.h"
#include "core/files/descriptor.h"
#include "core/program/program.h"
#include "core/program/sharing.h"
#include "server/ops/loan.h"
#include "server/runtime/errand.h"

namespace tensift::runtime {

// One caller's memory, and the connection that brought it. That closes only when nothing uses the
// memory any more, which is how a caller that has given a call up learns that its ranges are free.
class Attachment : public std::enable_shared_from_this<Attachment> {
 public:
  explicit Attachment(Descriptor socket) : socket_(std::move(socket)) {}

  // Checks the ranges. `inputs` are the request's. The loan's buffers keep the attachment.
  absl::StatusOr<ops::Loan> Lend(const Sharing& sharing, const TensorMap& inputs) const;

  // Refuses once the caller has closed its side. It may have reused what it lent by then, so a
  // write asks after it has copied its inputs.
  absl::Status CheckStillLent() const;

 private:
  friend class Attachments;

  absl::StatusOr<Buffer> Range(int64_t offset, int64_t bytes, int64_t alignment) const;

  const Descriptor socket_;
  const Clock::time_point since_ = Clock::now();
  // Set once, before any request can find it.
  Buffer memory_;
  std::string id_;
  bool is_used_ = false;  // Guarded by the mutex of Attachments.
};

// Safe on any thread. It has one of its own, which also does all unmapping, since that can be slow.
class Attachments {
 public:
  // Each takes a file descriptor. A caller that finds no place uses its socket for everything.
  static constexpr int kMost = 256;

  // Until this has succeeded, there are none. It replaces a socket that is at the address already.
  absl::Status Listen(const sockaddr_un& address);
  // Removes the socket.
  void Stop() { thread_ = {}; }

  absl::StatusOr<std::shared_ptr<const Attachment>> Find(std::string_view id);

 private:
  using Handle = std::shared_ptr<Attachment>;

  void Serve(const std::stop_token& stop, const Descriptor& listener);
  void Accept(const Descriptor& listener);
  // Takes the first message of a connection, and returns whether that brought sound memory.
  bool Attach(const Handle& attachment);
  // Whether it is to go on, now that `has_news` says if its socket can be read.
  bool Keep(const Handle& attachment, bool has_news);

  // The thread's own.
  std::list<Handle> connected_;
  std::list<Handle> leaving_;  // Requests still use these.

  std::mutex mutex_;
  std::map<std::string, Handle, std::less<>> by_id_;  // Guarded by mutex_.

  std::jthread thread_;
};

}  // namespace tensift::runtime
