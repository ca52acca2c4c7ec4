#include "server/store/disk/sqlite.h"

#include <sqlite3.h>

#include <cerrno>

#include "core/base/overloaded.h"
#include "core/files/io.h"

namespace tensift::store {

int64_t Database::Columns::Integer(int column) const {
  return sqlite3_column_int64(statement_, column);
}

std::optional<int64_t> Database::Columns::IntegerOrNull(int column) const {
  if (sqlite3_column_type(statement_, column) == SQLITE_NULL) return std::nullopt;
  return Integer(column);
}

std::string_view Database::Columns::Bytes(int column) const {
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  return {bytes, static_cast<size_t>(sqlite3_column_bytes(statement_, column))};
}

absl::StatusOr<Database> Database::Open(const std::filesystem::path& path) {
  Database database;
  sqlite3* connection = nullptr;
  // An absolute path cannot be taken for a URI.
  const int opened =
      sqlite3_open_v2(std::filesystem::absolute(path).c_str(), &connection,
                      SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX, nullptr);
  database.connection_.reset(connection);
  RETURN_IF_ERROR(database.Check(opened));
  // The owner says when to checkpoint. This hook takes the place of the one that would.
  sqlite3_db_config(connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
  const auto count = [](void* total, sqlite3*, const char*, int pages) {
    *static_cast<int*>(total) = pages;
    return SQLITE_OK;
  };
  sqlite3_wal_hook(connection, count, database.log_pages_.get());
  return database;
}

absl::Status Database::Script(const char* sql) {
  errno = 0;
  return Check(sqlite3_exec(connection_.get(), sql, nullptr, nullptr, nullptr));
}

absl::Status Database::Run(const char* sql, std::initializer_list<Parameter> parameters,
                           absl::FunctionRef<void(const Columns&)> each_row) {
  errno = 0;
  auto& compiled = statements_[sql];
  sqlite3_stmt* statement = compiled.get();
  if (statement == nullptr) {
    RETURN_IF_ERROR(Check(sqlite3_prepare_v2(connection_.get(), sql, -1, &statement, nullptr)));
    compiled.reset(statement);
  }
  sqlite3_clear_bindings(statement);
  int place = 0;
  // SQLite takes a null pointer for NULL, whatever the length.
  const auto start = [](std::string_view bytes) { return bytes.empty() ? "" : bytes.data(); };
  const Overloaded bind{
      [&](std::optional<int64_t> number) {
        if (number) sqlite3_bind_int64(statement, place, *number);
      },
      [&](std::string_view text) {
        sqlite3_bind_text64(statement, place, start(text), text.size(), SQLITE_STATIC, SQLITE_UTF8);
      },
      [&](std::optional<Blob> blob) {
        if (!blob) return;
        sqlite3_bind_blob64(statement, place, start(blob->bytes), blob->bytes.size(),
                            SQLITE_STATIC);
      },
  };
  for (const Parameter& parameter : parameters) {
    ++place;
    std::visit(bind, parameter);
  }
  int code = 0;
  while ((code = sqlite3_step(statement)) == SQLITE_ROW) each_row(Columns(statement));
  absl::Status status = Check(code);
  sqlite3_reset(statement);
  return status;
}

absl::StatusOr<int64_t> Database::Number(const char* sql) {
  int64_t number = 0;
  RETURN_IF_ERROR(Run(sql, {}, [&](const Columns& row) { number = row.Integer(0); }));
  return number;
}

void Database::GrowInSteps(int bytes) {
  sqlite3_file_control(connection_.get(), "main", SQLITE_FCNTL_CHUNK_SIZE, &bytes);
}

void Database::Close::operator()(sqlite3* connection) const { sqlite3_close(connection); }
void Database::Close::operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }

absl::Status Database::Check(int code) const {
  const int cause = errno;
  if (code == SQLITE_OK || code == SQLITE_DONE) return absl::OkStatus();
  if (code == SQLITE_FULL) return StorageError("write it", ENOSPC);
  const int kind = code & 0xff;
  if ((kind == SQLITE_IOERR || kind == SQLITE_CANTOPEN) && cause != 0) {
    return StorageError("use it", cause);
  }
  const bool is_damage = kind == SQLITE_CORRUPT || kind == SQLITE_NOTADB;
  return Error(is_damage ? Reason::kBadFile : Reason::kStorageFailed,
               is_damage ? "it is damaged: " : "", sqlite3_errmsg(connection_.get()));
}

}  // namespace tensift::store
