#include "server/runtime/attachments.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <iterator>
#include <optional>
#include <utility>
#include <vector>

#include "core/base/error.h"
#include "core/base/secret.h"
#include "core/files/shared_memory.h"

namespace tensift::runtime {
namespace {

// Anyone who can reach the socket can attach, but only a caller with a token can make a request.
constexpr std::chrono::seconds kTimeToUse(10);

absl::Status NotAttached() {
  return Error(Reason::kValueLost,
               "the server does not have the request's shared memory; hand it over again, or send "
               "the elements in messages");
}

// Touching a page that the file cannot supply would end the process. That rules out a file that can
// shrink, and one of huge pages, whose pool can run dry.
std::optional<Buffer> MapIfSound(const Descriptor& file) {
  const int seals = fcntl(file.get(), F_GET_SEALS);
  struct statfs system{};
  struct stat status{};
  const bool is_sound = seals >= 0 && (seals & F_SEAL_SHRINK) != 0 &&
                        fstatfs(file.get(), &system) == 0 && system.f_type == TMPFS_MAGIC &&
                        fstat(file.get(), &status) == 0 && status.st_size <= kMaxSharedBytes;
  return is_sound ? MapShared(file.get(), status.st_size) : std::nullopt;
}

// A page that the server touched first would count against its own memory, outside any budget.
bool HasAllPages(const Buffer& memory, int64_t from, int64_t to) {
  unsigned char pages[4096];
  for (int64_t at = from / kPageBytes * kPageBytes; at < to; at += sizeof pages * kPageBytes) {
    const int64_t count = std::min(CeilDiv(to - at, kPageBytes), std::ssize(pages));
    if (mincore(memory.data(at), count * kPageBytes, pages) != 0 ||
        !std::all_of(pages, pages + count, [](unsigned char page) { return page & 1; })) {
      return false;
    }
  }
  return true;
}

bool Overlap(const Buffer& a, const Buffer& b) {
  return std::max(a.data(), b.data()) < std::min(a.data(a.size()), b.data(b.size()));
}

}  // namespace

absl::StatusOr<ops::Loan> Attachment::Lend(const Sharing& sharing, const TensorMap& inputs) const {
  const absl::StatusOr<Buffer> room =
      Range(sharing.room_offset, sharing.room_bytes, kRoomAlignment);
  RETURN_IF_ERROR(Within("the room", room.status()));
  ops::Loan loan{.room = *room, .room_offset = sharing.room_offset};
  for (const auto& [name, offset] : sharing.inputs) {
    const Tensor& input = inputs.at(name);
    absl::StatusOr<Buffer> range = Range(offset, input.byte_size(), Width(input.dtype));
    if (range.ok() && Overlap(*range, *room)) {
      range = Error(Reason::kInvalidTensor, "it overlaps the room");
    }
    RETURN_IF_ERROR(Within(absl::StrCat("input ", Quoted(name)), range.status()));
    loan.inputs[name] = *std::move(range);
  }
  return loan;
}

absl::Status Attachment::CheckStillLent() const {
  pollfd news{.fd = socket_.get(), .events = POLLIN};
  return poll(&news, 1, 0) == 0 ? absl::OkStatus() : NotAttached();
}

absl::StatusOr<Buffer> Attachment::Range(int64_t offset, int64_t bytes, int64_t alignment) const {
  if (offset < 0 || bytes < 0 || offset > memory_.size() - bytes) {
    return Error(Reason::kInvalidTensor, bytes, " bytes at ", offset,
                 " lie outside the shared memory, which has ", memory_.size());
  }
  if (offset % alignment != 0) {
    return Error(Reason::kInvalidTensor, "the offset ", offset, " is no multiple of ", alignment);
  }
  if (bytes > 0 && !HasAllPages(memory_, offset, offset + bytes)) {
    return Error(Reason::kValueLost, "some of its pages are not in memory; write to each first");
  }
  return Buffer({memory_.data(offset), [self = shared_from_this()](std::byte*) {}}, bytes);
}

absl::Status Attachments::Listen(const sockaddr_un& address) {
  std::error_code absent;
  if (std::filesystem::is_socket(address.sun_path, absent)) unlink(address.sun_path);
  Descriptor listener(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      listen(listener.get(), kMost) != 0) {
    return Error(Reason::kInvalidValue, "cannot listen on ", Quoted(address.sun_path), ": ",
                 std::strerror(errno));
  }
  thread_ =
      std::jthread([this, address, listener = std::move(listener)](const std::stop_token& stop) {
        const std::stop_callback wake(stop, [&] { shutdown(listener.get(), SHUT_RDWR); });
        Serve(stop, listener);
        unlink(address.sun_path);
      });
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<const Attachment>> Attachments::Find(std::string_view id) {
  const std::lock_guard lock(mutex_);
  const auto found = by_id_.find(id);
  if (found == by_id_.end()) return NotAttached();
  found->second->is_used_ = true;
  return found->second;
}

void Attachments::Serve(const std::stop_token& stop, const Descriptor& listener) {
  while (!stop.stop_requested()) {
    std::vector<pollfd> news{{.fd = listener.get(), .events = POLLIN}};
    for (const Handle& each : connected_) news.push_back({each->socket_.get(), POLLIN});
    const int millis = !leaving_.empty() ? 10 : !connected_.empty() ? 1000 : -1;
    poll(news.data(), news.size(), millis);

    auto at = connected_.begin();
    for (size_t i = 1; i < news.size(); ++i) {
      const auto each = at++;
      if (!Keep(*each, news[i].revents != 0)) leaving_.splice(leaving_.end(), connected_, each);
    }
    leaving_.remove_if([](const Handle& each) { return each.use_count() == 1; });
    if (news[0].revents != 0) Accept(listener);
  }
}

void Attachments::Accept(const Descriptor& listener) {
  Descriptor socket(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
  if (!socket.is_open()) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));  // Descriptors may have run out.
  } else if (std::ssize(connected_) + std::ssize(leaving_) < kMost) {
    connected_.push_back(std::make_shared<Attachment>(std::move(socket)));
  }
}

bool Attachments::Attach(const Handle& attachment) {
  const std::optional<Descriptor> file = ReceiveFile(attachment->socket_);
  const std::optional<Buffer> memory = file ? MapIfSound(*file) : std::nullopt;
  if (!memory) return false;
  attachment->memory_ = *memory;
  const std::string& id = attachment->id_ = NewSecret();
  const std::lock_guard lock(mutex_);
  by_id_.emplace(id, attachment);
  send(attachment->socket_.get(), id.data(), id.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  return true;
}

// After the first message, the only news is that the caller has closed its side.
bool Attachments::Keep(const Handle& attachment, bool has_news) {
  if (has_news && attachment->id_.empty()) return Attach(attachment);
  const std::lock_guard lock(mutex_);
  if (!has_news && (attachment->is_used_ || Clock::now() < attachment->since_ + kTimeToUse)) {
    return true;
  }
  by_id_.erase(attachment->id_);
  return false;
}

}  // namespace tensift::runtime
