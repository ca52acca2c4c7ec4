#pragma once

#include <filesystem>
#include <system_error>
#include <utility>

namespace tensift {

// Notices that a file has been written or replaced, also behind a link.
class FileWatch {
 public:
  explicit FileWatch(std::filesystem::path path) : path_(std::move(path)) {}

  // Whether the file has changed since MarkRead, but not since the last call. Called now and then,
  // it so passes over a file that is half written.
  bool HasSettledAnew() {
    const Time before = std::exchange(seen_, Modified());
    return seen_ == before && seen_ != read_;
  }

  // Call just before reading the file.
  void MarkRead() { read_ = Modified(); }

 private:
  using Time = std::filesystem::file_time_type;

  Time Modified() const {
    std::error_code missing;  // Which gives the earliest time.
    return std::filesystem::last_write_time(path_, missing);
  }

  const std::filesystem::path path_;
  Time read_ = Modified();
  Time seen_ = read_;
};

}  // namespace tensift
