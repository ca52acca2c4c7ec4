#include "tests/bench/workers/worker.h"

#include <zlib.h>

#include <chrono>
#include <filesystem>
#include <iostream>
#include <memory>

#include "core/files/files.h"

namespace tensift::bench {
namespace {

// Hands a buffer out again once its last user has let go of it.
class Recycler : public Allocator {
 public:
  absl::StatusOr<Buffer> Allocate(int64_t bytes) override {
    for (const Buffer& buffer : buffers_) {
      if (buffer.size() == bytes && buffer.handles() == 1) return Lend(buffer);
    }
    ASSIGN_OR_RETURN(buffers_.emplace_back(), Heap().Allocate(bytes));
    return Lend(buffers_.back());
  }

 private:
  // The borrower's handle is the only one of its kind, as a new buffer's would be.
  static Buffer Lend(const Buffer& buffer) {
    return {std::make_shared<Buffer>(buffer), buffer.data(), buffer.size()};
  }

  std::vector<Buffer> buffers_;
};

absl::Status Answer(const std::vector<std::string>& words,
                    absl::FunctionRef<absl::StatusOr<Job>(Setup&)> prepare) {
  if (words.size() < 3) return Error(Reason::kInvalidValue, "./dev bench runs this program");
  Recycler recycler;
  Setup setup{{}, words[1] == "reused" ? recycler : Heap(), {words.begin() + 2, words.end()}};
  for (const auto& file : std::filesystem::directory_iterator(words[0])) {
    ASSIGN_OR_RETURN(setup.operands[file.path().stem()], ReadTensor(file.path()));
  }
  ASSIGN_OR_RETURN(const Job job, prepare(setup));

  for (std::string request; std::cin >> request;) {
    const auto start = std::chrono::steady_clock::now();
    ASSIGN_OR_RETURN(Tensor result, job());
    const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
    if (request == "check") {
      std::cout << crc32_z(0, result.buffer.data<Bytef>(), result.byte_size());
    } else {
      std::cout << took.count();
    }
    result = {};  // Before the next contender starts.
    std::cout << '\n' << std::flush;
  }
  return absl::OkStatus();
}

}  // namespace

int Serve(int argc, char** argv, absl::FunctionRef<absl::StatusOr<Job>(Setup&)> prepare) {
  const absl::Status status = Answer({argv + 1, argv + argc}, prepare);
  if (!status.ok()) std::cerr << argv[0] << ": " << status.message() << '\n';
  return status.ok() ? 0 : 1;
}

}  // namespace tensift::bench
