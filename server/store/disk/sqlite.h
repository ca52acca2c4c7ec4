// SQLite, with statuses for its codes. A lack of room is Reason::kDiskFull, damage is kBadFile, and
// any other failure is kStorageFailed. For one thread at a time.
#pragma once

#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <string_view>
#include <variant>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

struct sqlite3;
struct sqlite3_stmt;

namespace tensift::store {

class Database {
 public:
  struct Blob {
    std::string_view bytes;
  };
  // An empty optional is NULL.
  using Parameter = std::variant<std::optional<int64_t>, std::string_view, std::optional<Blob>>;

  // One row of a result, by the number of the column.
  class Columns {
   public:
    explicit Columns(sqlite3_stmt* statement) : statement_(statement) {}

    int64_t Integer(int column) const;
    std::optional<int64_t> IntegerOrNull(int column) const;
    // Of text or of a blob.
    std::string_view Bytes(int column) const;

   private:
    sqlite3_stmt* statement_;
  };

  static absl::StatusOr<Database> Open(const std::filesystem::path& path);

  // Any number of statements.
  absl::Status Script(const char* sql);

  // One statement, which stays compiled. `sql` must be a literal.
  absl::Status Run(
      const char* sql, std::initializer_list<Parameter> parameters = {},
      absl::FunctionRef<void(const Columns&)> each_row = [](const Columns&) {});
  // The same for one that yields a number.
  absl::StatusOr<int64_t> Number(const char* sql);

  // Keeps the size of the database's file a multiple of `bytes`.
  void GrowInSteps(int bytes);

  // The pages in the write-ahead log.
  int log_pages() const { return *log_pages_; }

 private:
  struct Close {
    void operator()(sqlite3* connection) const;
    void operator()(sqlite3_stmt* statement) const;
  };

  Database() = default;

  absl::Status Check(int code) const;

  std::unique_ptr<int> log_pages_ = std::make_unique<int>();
  std::unique_ptr<sqlite3, Close> connection_;
  std::map<const char*, std::unique_ptr<sqlite3_stmt, Close>> statements_;
};

}  // namespace tensift::store
