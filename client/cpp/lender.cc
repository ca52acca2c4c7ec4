#include "client/cpp/lender.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <algorithm>

#include "core/base/error.h"
#include "core/base/secret.h"
#include "core/files/shared_memory.h"
#include "core/text/address.h"

namespace tensift {
namespace {

// Anyone might listen beside the server's socket, in a folder such as /tmp.
bool IsOwnersOf(const std::string& address, const Descriptor& socket) {
  struct stat main_socket{};
  ucred peer{};
  socklen_t size = sizeof peer;
  return stat(address.substr(kUnixScheme.size()).c_str(), &main_socket) == 0 &&
         getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
         peer.uid == main_socket.st_uid;
}

}  // namespace

class Lender::Link {
 public:
  static std::shared_ptr<Link> Open(const std::string& address, const Arena& arena) {
    const sockaddr_un to = SharingSocketOf(address).value_or(sockaddr_un{});
    auto link = std::make_shared<Link>();
    const bool is_open =
        connect(link->socket_.get(), reinterpret_cast<const sockaddr*>(&to), sizeof to) == 0 &&
        IsOwnersOf(address, link->socket_) && SendFile(link->socket_, arena.file());
    return is_open ? link : nullptr;
  }

  // The server's name for the memory. Empty while a busy server has not answered, for which only
  // the first call waits.
  const std::string& AwaitId() {
    if (id_.empty() && Poll(POLLIN, std::exchange(patience_millis_, 0))) {
      char id[kSecretDigits];
      if (read(socket_.get(), id, sizeof id) == sizeof id) id_.assign(id, sizeof id);
    }
    return id_;
  }

  void CloseOwnSide() const { shutdown(socket_.get(), SHUT_WR); }
  bool has_server_let_go() const { return Poll(POLLRDHUP, 0); }

 private:
  bool Poll(int16_t events, int millis) const {
    pollfd news{socket_.get(), events};
    return poll(&news, 1, millis) > 0;
  }

  const Descriptor socket_{socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)};
  std::string id_;
  int patience_millis_ = 100;
};

Lender::~Lender() {
  if (arena_ && *arena_) (*arena_)->Close();
}

absl::StatusOr<Buffer> Lender::Allocate(int64_t bytes) {
  constexpr int64_t kWorthSharing = 64 * kKiB;
  if (bytes < kWorthSharing) return Heap().Allocate(bytes);
  std::unique_lock lock(mutex_);
  Arena* const memory = arena().get();
  lock.unlock();
  std::optional<Buffer> block = memory ? memory->Take(bytes, Arena::Use::kCallers) : std::nullopt;
  return block ? *std::move(block) : Heap().Allocate(bytes);
}

bool Lender::Holds(const Buffer& bytes) {
  const std::lock_guard lock(mutex_);
  return arena_ && *arena_ && (*arena_)->OffsetOf(bytes);
}

std::optional<Lender::Loan> Lender::Lend(const TensorMap& inputs, int64_t room_bytes) {
  std::unique_lock lock(mutex_);
  Loan loan{.link = Attach()};
  if (loan.link) loan.sharing.id = loan.link->AwaitId();
  if (loan.sharing.id.empty()) return std::nullopt;
  Arena& memory = *arena();
  lock.unlock();

  std::vector<const std::byte*> originals;
  for (const auto& [name, input] : inputs) {
    if (input.size() == 0 || !input.has_elements()) continue;
    std::optional<int64_t> offset = memory.OffsetOf(input.buffer);
    if (!offset || *offset % Width(input.dtype) != 0) {
      const std::optional<Buffer> copy = memory.Take(input.byte_size(), Arena::Use::kTransit);
      if (!copy) return std::nullopt;
      offset = memory.OffsetOf(loan.copies.emplace_back(*copy));
      originals.push_back(input.buffer.data());
    }
    loan.sharing.inputs[name] = offset.value_or(0);
  }
  if (room_bytes > 0) loan.room = memory.Take(room_bytes, Arena::Use::kTransit).value_or(Buffer());
  loan.sharing.room_offset = memory.OffsetOf(loan.room).value_or(0);
  loan.sharing.room_bytes = loan.room.size();
  for (size_t i = 0; i < originals.size(); ++i) {
    std::copy_n(originals[i], loan.copies[i].size(), loan.copies[i].data());
  }
  return loan;
}

absl::Status Lender::Collect(const Loan& loan, const OffsetMap& in_room, TensorMap& outputs,
                             Allocator& allocator) {
  int64_t handed_over = 0;
  for (const auto& [name, offset] : in_room) {
    Tensor& output = outputs.at(name);
    const int64_t start = offset - loan.sharing.room_offset;
    const int64_t bytes = output.buffer_size();
    if (start < 0 || start > loan.room.size() - bytes) {
      return Error(Reason::kInternal, "the server put ", Quoted(name), " outside the room");
    }
    if (&allocator == this) {
      output.buffer = loan.room.Part(start, bytes);
      handed_over = std::max(handed_over, start + bytes);
    } else {
      ASSIGN_OR_RETURN(output.buffer, allocator.Allocate(bytes));
      std::copy_n(loan.room.data(start), bytes, output.buffer.data());
    }
  }
  const std::lock_guard lock(mutex_);
  if (handed_over > 0) arena()->HandOver(loan.room, handed_over);
  return absl::OkStatus();
}

void Lender::Recall(const Loan& loan) {
  loan.link->CloseOwnSide();
  const std::lock_guard lock(mutex_);
  if (link_ == loan.link) link_ = nullptr;
  if (loan.room.size() == 0) return;
  arena()->HoldBack(loan.room, [link = loan.link] { return link->has_server_let_go(); });
}

const std::shared_ptr<Arena>& Lender::arena() {
  if (!arena_) arena_ = SharingSocketOf(address_) ? Arena::Create() : nullptr;
  return *arena_;
}

std::shared_ptr<Lender::Link> Lender::Attach() {
  if (link_ && !link_->has_server_let_go()) return link_;
  return link_ = arena() ? Link::Open(address_, *arena()) : nullptr;
}

}  // namespace tensift
