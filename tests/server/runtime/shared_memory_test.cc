// Callers that share memory, sound and unsound, with an engine.

#include "core/files/shared_memory.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <limits>
#include <random>
#include <thread>

#include "core/base/secret.h"
#include "core/language/compile.h"
#include "server/runtime/attachments.h"
#include "tests/refusal.h"
#include "tests/scratch_folder.h"
#include "tests/server/runtime/driver.h"

namespace tensift::runtime {
namespace {

constexpr int64_t kSharedBytes = 16 * kMiB;

Descriptor MemoryFile(int seals, int64_t bytes = kSharedBytes) {
  Descriptor file(memfd_create("test", MFD_ALLOW_SEALING));
  EXPECT_EQ(ftruncate(file.get(), bytes), 0);
  const std::string zeros(std::min(bytes, kSharedBytes), 0);
  EXPECT_EQ(write(file.get(), zeros.data(), zeros.size()), std::ssize(zeros));
  EXPECT_EQ(fcntl(file.get(), F_ADD_SEALS, seals), 0);
  return file;
}

bool HasClosed(const Descriptor& socket, int millis) {
  pollfd news{socket.get(), POLLRDHUP};
  return poll(&news, 1, millis) == 1;
}

class SharedMemoryTest : public testing::Test {
 protected:
  struct Attached {
    Descriptor socket;
    std::string id;  // Empty if the server closed the connection.
  };

  void SetUp() override { ASSERT_THAT(attachments.Listen(address), IsOk()); }

  Attached Attach(const Descriptor& file) const {
    Attached link{Descriptor(socket(AF_UNIX, SOCK_STREAM, 0)), std::string(kSecretDigits, 0)};
    EXPECT_EQ(
        connect(link.socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
    SendFile(link.socket, file);
    link.id.resize(std::max<ssize_t>(read(link.socket.get(), link.id.data(), kSecretDigits), 0));
    return link;
  }

  absl::StatusOr<ops::Loan> Lend(const Sharing& sharing, const TensorMap& inputs = {}) {
    ASSIGN_OR_RETURN(const auto attachment, attachments.Find(sharing.id));
    return attachment->Lend(sharing, inputs);
  }

  const ScratchFolder folder;
  const sockaddr_un address =
      SharingSocketOf("unix:" + (folder / "s").native()).value_or(sockaddr_un{});
  Attachments attachments;
  const std::unique_ptr<Engine> engine = Engine::Create({.workers = 2}).value();
};

TEST_F(SharedMemoryTest, TakesOnlyMemoryThatCannotFailUnderIt) {
  EXPECT_NE(Attach(MemoryFile(F_SEAL_SHRINK)).id, "");
  EXPECT_EQ(Attach(MemoryFile(F_SEAL_GROW)).id, "");
  EXPECT_EQ(Attach(MemoryFile(F_SEAL_SHRINK | F_SEAL_WRITE)).id, "");
  EXPECT_EQ(Attach(MemoryFile(F_SEAL_SHRINK, 0)).id, "");
  EXPECT_EQ(Attach(MemoryFile(F_SEAL_SHRINK, kMaxSharedBytes + 1)).id, "");
  EXPECT_EQ(Attach(Descriptor(open(folder.Write("file", "bytes").c_str(), O_RDWR))).id, "");
  EXPECT_EQ(Attach(Descriptor(socket(AF_UNIX, SOCK_STREAM, 0))).id, "");
}

TEST_F(SharedMemoryTest, RefusesRangesThatAreNotWhollyItsOwn) {
  const Attached link = Attach(MemoryFile(F_SEAL_SHRINK));
  const TensorMap inputs{{"x", {DType::kInt32, {16}}}};
  const auto at = [&](int64_t offset) { return Lend({link.id, {{"x", offset}}, 128, 64}, inputs); };
  constexpr int64_t kLargest = std::numeric_limits<int64_t>::max();
  for (const int64_t offset : {int64_t{4}, int64_t{64}, int64_t{192}, kSharedBytes - 64}) {
    EXPECT_THAT(at(offset), IsOk());
  }
  for (const int64_t offset : {int64_t{-64}, kSharedBytes - 60, kLargest - 63, -kLargest - 1}) {
    EXPECT_THAT(at(offset), IsRefused(Reason::kInvalidTensor, "outside the shared memory"));
    EXPECT_THAT(Lend({link.id, {}, offset, 64}), IsRefused(Reason::kInvalidTensor, "the room"));
  }
  for (const int64_t bytes : {int64_t{-1}, kSharedBytes + 1, kLargest}) {
    EXPECT_THAT(Lend({link.id, {}, 0, bytes}), IsRefused(Reason::kInvalidTensor, "the room"));
  }
  EXPECT_THAT(at(2), IsRefused(Reason::kInvalidTensor, "no multiple of 4"));
  EXPECT_THAT(at(68), IsRefused(Reason::kInvalidTensor, "overlaps the room"));
  EXPECT_THAT(Lend({"another"}), IsRefused(Reason::kValueLost, "shared memory"));
}

TEST_F(SharedMemoryTest, RefusesPagesThatItWouldBeTheFirstToTouch) {
  const Attached link = Attach(MemoryFile(F_SEAL_SHRINK, kMaxSharedBytes));
  EXPECT_THAT(Lend({link.id, {}, 64, kSharedBytes - 64}), IsOk());
  EXPECT_THAT(Lend({link.id, {}, 64, kSharedBytes}), IsRefused(Reason::kValueLost, "pages"));
  EXPECT_THAT(Lend({link.id, {{"x", 0}}}, {{"x", {DType::kInt8, {kMaxSharedBytes}}}}),
              IsRefused(Reason::kValueLost, "pages"));
}

TEST_F(SharedMemoryTest, ClosesItsSideOnlyOnceNoRequestUsesTheMemory) {
  const Attached link = Attach(MemoryFile(F_SEAL_SHRINK));
  std::shared_ptr<const Attachment> attachment = attachments.Find(link.id).value();
  ops::Loan loan = attachment->Lend({link.id, {}, 0, kMiB}, {}).value();
  EXPECT_THAT(attachment->CheckStillLent(), IsOk());
  shutdown(link.socket.get(), SHUT_WR);
  EXPECT_THAT(attachment->CheckStillLent(), IsRefused(Reason::kValueLost, ""));
  attachment = nullptr;
  EXPECT_FALSE(HasClosed(link.socket, 100));
  std::fill_n(loan.room.data(), kMiB, std::byte{1});
  loan = {};
  EXPECT_TRUE(HasClosed(link.socket, 60'000));
  EXPECT_THAT(attachments.Find(link.id), IsRefused(Reason::kValueLost, ""));
}

TEST_F(SharedMemoryTest, TurnsCallersAwayOnceItIsFull) {
  const Descriptor file = MemoryFile(F_SEAL_SHRINK, kKiB);
  std::vector<Attached> links;
  while (links.size() < Attachments::kMost) {
    ASSERT_THAT(attachments.Find(links.emplace_back(Attach(file)).id), IsOk());
  }
  EXPECT_EQ(Attach(file).id, "");
}

// The names of the inputs that a text reads where they lie.
std::string Borrowed(std::string text) {
  const Tensor numbers = Filled({4}, 0);
  const Tensor mask = *Tensor::Allocate(DType::kBool, {4});
  Tensor bits = numbers;
  bits.dtype = DType::kBool;
  bits.bit_packed = true;
  const Variables variables{{"b", bits}, {"i", numbers}, {"m", mask}, {"x", numbers}};
  const ops::Plan plan =
      ops::Plan::Of(*Compile(*TextProgram(std::move(text), variables, {.writes = true})),
                    {.inputs = {{"b", {}}, {"i", {}}, {"m", {}}, {"x", {}}}})
          .value();
  std::string names;
  for (auto slot = plan.slots().begin(); const auto& [name, input] : plan.program().inputs) {
    if (slot->is_borrowed && slot->reads > 0) names += name;
    ++slot;
  }
  return names;
}

TEST(LoanTest, OnlyWhatDecidesNoAddressIsReadInPlace) {
  EXPECT_EQ(Borrowed("x[m]"), "mx");
  EXPECT_EQ(Borrowed("x[x > 0]"), "x");
  EXPECT_EQ(Borrowed("x[b]"), "x");
  EXPECT_EQ(Borrowed("x[i]"), "x");
  EXPECT_EQ(Borrowed("x[where(m, i, 0)[::-1]]"), "x");
  EXPECT_EQ(Borrowed("x[i[0]:]"), "x");
  EXPECT_EQ(Borrowed("sort(x[::2])"), "");
  EXPECT_EQ(Borrowed("x // i"), "");
  EXPECT_EQ(Borrowed("@t[m] = x"), "");
}

constexpr int64_t kCount = 3 * kPerMiB / 2;
constexpr int64_t kSecret = 0x5EC4E75EC4E75EC4;

// Rewrites elements, masks, indices and results for as long as it lives. Now and then an index is
// far out of range for a moment.
std::jthread Scribbler(const Descriptor& file, const Sharing& sharing) {
  return std::jthread([&file, sharing](const std::stop_token& stop) {
    const Buffer memory = MapShared(file.get(), kSharedBytes).value_or(Buffer());
    const auto words = [&](int64_t offset) { return memory.data<volatile int64_t>(offset / 8); };
    for (std::mt19937_64 random(1); !stop.stop_requested();) {
      const auto at = static_cast<int64_t>(random() % kCount);
      const auto small = static_cast<int64_t>(random() % kCount);
      words(sharing.inputs.at("x"))[at] = small;
      words(sharing.inputs.at("m"))[at / 8] = static_cast<int64_t>(random()) & 0x0201800100010301;
      words(sharing.inputs.at("b"))[at / 64] = static_cast<int64_t>(random());
      words(sharing.room_offset)[at] = -small << 20;
      words(sharing.inputs.at("i"))[at] = small << 24;
      words(sharing.inputs.at("i"))[at] = small;
      if (at % 64 == 0) std::this_thread::yield();
    }
  });
}

bool HoldsSecret(const Buffer& bytes) {
  return std::ranges::count(absl::Span(bytes.data<int64_t>(), bytes.size() / 8), kSecret) > 0;
}

TEST_F(SharedMemoryTest, ACallerThatScribblesSpoilsOnlyItsOwnResults) {
  const Descriptor file = MemoryFile(F_SEAL_SHRINK);
  const Attached link = Attach(file);
  const Tensor numbers = Filled({kCount}, 0);
  const Tensor mask{DType::kBool, {kCount}, numbers.buffer};
  const Tensor bits{DType::kBool, {kCount}, numbers.buffer, /*bit_packed=*/true};
  Sharing sharing{link.id, {{"x", 8}, {"i", 2 * kMiB}, {"m", 4 * kMiB}, {"b", 5 * kMiB}}, 8 * kMiB};
  ASSERT_THAT(Submit(*engine, Put({.name = "t"}, numbers)), IsOk());
  const std::jthread scribbler = Scribbler(file, sharing);

  for (const char* text : {"x[m]",
                           "x[b]",
                           "x[x > 9999]",
                           "x[i]",
                           "x[i[m]]",
                           "x[m][::2], x[::-1]",
                           "@t[i], @t[m]",
                           "x[m] = -1; x",
                           "x[b] = i[b]; x",
                           "x[i] = i; x",
                           "x[m] += 1; x",
                           "where(m, x, i)",
                           "nonzero(m)",
                           "count_nonzero(x)",
                           "x.reshape(-1, 4)[m[::4]]",
                           "x[i[0]:]",
                           "sort(x)",
                           "argsort(x)",
                           "median(x)",
                           "unique(x)",
                           "bincount(x)",
                           "x // i",
                           "searchsorted(@t, x)",
                           "x.astype(float32)[m]",
                           "@t[i] = x; @t[0]",
                           "@t[:] = x; @t != x"}) {
    SCOPED_TRACE(text);
    const Variables variables{{"x", numbers}, {"i", numbers}, {"m", mask}, {"b", bits}};
    const Program program = Compile(*TextProgram(text, variables, {.writes = true})).value();
    int answered = 0;
    for (int round = 0; round < 4 || answered == 0; ++round) {
      // Another caller leaves its elements in the memory that requests reuse.
      ASSERT_THAT(Submit(*engine, Put({.name = "secret"}, Filled({kCount}, kSecret))), IsOk());
      sharing.room_bytes = round % 2 * 8 * kMiB;
      if (Writes(program)) sharing.room_bytes = 0;
      const ops::Loan loan = Lend(sharing, program.inputs).value();
      const absl::StatusOr<Reply> reply = SubmitLent(*engine, program, loan);
      if (!reply.ok()) {
        ASSERT_THAT(reply, IsRefused(Reason::kInvalidIndex, ""));
        continue;
      }
      ++answered;
      EXPECT_FALSE(HoldsSecret(loan.room));
      for (const auto& [name, output] : reply->outputs) {
        EXPECT_FALSE(HoldsSecret(output.buffer));
        if (output.dtype == DType::kBool) {
          EXPECT_EQ(std::ranges::count(output.elements<uint8_t>(), 0), kCount);
        }
      }
    }
  }
}

}  // namespace
}  // namespace tensift::runtime
