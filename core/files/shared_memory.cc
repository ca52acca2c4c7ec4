#include "core/files/shared_memory.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <cstring>
#include <fstream>
#include <memory>
#include <string>

#include "absl/strings/str_cat.h"
#include "core/text/address.h"

namespace tensift {
namespace {

struct FileMessage {
  char byte = 0;
  iovec text{&byte, 1};
  // It has no padding, so the system closes any descriptor after the first.
  alignas(cmsghdr) char control[CMSG_LEN(sizeof(int))] = {};
  msghdr whole{
      .msg_iov = &text, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
};

}  // namespace

std::optional<sockaddr_un> SharingSocketOf(std::string_view address) {
  if (!IsUnixAddress(address)) return std::nullopt;
  const std::string path = absl::StrCat(address.substr(kUnixScheme.size()), ".shm");
  sockaddr_un socket{.sun_family = AF_UNIX};
  if (path.size() >= sizeof socket.sun_path) return std::nullopt;
  path.copy(socket.sun_path, path.size());
  return socket;
}

// A mapping would use up a limit on addresses. Passing one on file sizes ends the process, and so
// does touching a new page that strict accounting refuses.
bool MayShareMemory() {
  for (const auto resource : {RLIMIT_AS, RLIMIT_FSIZE}) {
    rlimit limit{};
    if (getrlimit(resource, &limit) != 0 || limit.rlim_cur != RLIM_INFINITY) return false;
  }
  constexpr char kStrictAccounting = '2';
  return std::ifstream("/proc/sys/vm/overcommit_memory").get() != kStrictAccounting;
}

bool SendFile(const Descriptor& socket, const Descriptor& file) {
  FileMessage message;
  cmsghdr* const header = CMSG_FIRSTHDR(&message.whole);
  *header = {sizeof message.control, SOL_SOCKET, SCM_RIGHTS};
  const int number = file.get();
  std::memcpy(CMSG_DATA(header), &number, sizeof number);
  return sendmsg(socket.get(), &message.whole, MSG_DONTWAIT | MSG_NOSIGNAL) == 1;
}

std::optional<Descriptor> ReceiveFile(const Descriptor& socket) {
  FileMessage message;
  if (recvmsg(socket.get(), &message.whole, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) < 0) {
    return std::nullopt;
  }
  const cmsghdr* const header = CMSG_FIRSTHDR(&message.whole);
  if (!header || header->cmsg_type != SCM_RIGHTS || header->cmsg_len != sizeof message.control) {
    return std::nullopt;
  }
  int number = -1;
  std::memcpy(&number, CMSG_DATA(header), sizeof number);
  return Descriptor(number);
}

std::optional<Buffer> MapShared(int file, int64_t bytes) {
  const size_t span = bytes + kHugePageBytes;
  void* const start = mmap(nullptr, span, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return std::nullopt;
  const std::shared_ptr<void> mapping(start, [span, owner = getpid()](void* all) {
    if (getpid() == owner) munmap(all, span);  // A child may have put something else there.
  });

  void* aligned = start;
  size_t left = span;
  std::align(kHugePageBytes, bytes, aligned, left);
  if (mmap(aligned, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0) == MAP_FAILED) {
    return std::nullopt;
  }
  for (const int advice : {MADV_DONTDUMP, MADV_DONTFORK}) madvise(aligned, bytes, advice);
  return Buffer(mapping, aligned, bytes);
}

}  // namespace tensift
