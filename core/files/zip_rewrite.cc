#include "core/files/zip_rewrite.h"

#include <zip.h>

#include <algorithm>
#include <memory>
#include <tuple>

#include "absl/cleanup/cleanup.h"

namespace tensift {
namespace {

// What libzip takes for one file: it reads the old archive and writes the new. Given a path, libzip
// would rename a file of its own into place, which we could neither sync nor recognise as left
// over.
struct ZipStorage {
  static zip_int64_t Callback(void* self, void* data, zip_uint64_t bytes, zip_source_cmd_t what) {
    return static_cast<ZipStorage*>(self)->Serve(what, data, bytes);
  }

  // The commands and their results are those of zip_source_function(3).
  int64_t Serve(zip_source_cmd_t what, void* data, uint64_t bytes) {
    const int64_t old_size = old ? old->size() : 0;
    switch (what) {
      case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_WRITABLE;
      case ZIP_SOURCE_STAT:
        static_cast<zip_stat_t*>(data)->size = old_size;
        static_cast<zip_stat_t*>(data)->valid |= ZIP_STAT_SIZE;
        return sizeof(zip_stat_t);
      case ZIP_SOURCE_OPEN:
        read_at = 0;
        return 0;
      case ZIP_SOURCE_READ:
        bytes = std::min<uint64_t>(bytes, old_size - read_at);
        return bytes == 0 ? 0 : Transferred(bytes, old->Read(read_at, data, bytes));
      case ZIP_SOURCE_SEEK:
        return Seek(read_at, old_size, data, bytes);
      case ZIP_SOURCE_TELL:
        return read_at;
      case ZIP_SOURCE_WRITE:
        new_size = std::max<int64_t>(new_size, write_at + bytes);
        return Transferred(bytes, out.WriteAt(write_at, {static_cast<char*>(data), bytes}));
      case ZIP_SOURCE_SEEK_WRITE:
        return Seek(write_at, new_size, data, bytes);
      case ZIP_SOURCE_TELL_WRITE:
        return write_at;
      case ZIP_SOURCE_ERROR:
        return zip_error_to_data(&error, data, bytes);
      default:  // To close, commit and roll back is up to the owners of the two files.
        return 0;
    }
  }

  int64_t Seek(int64_t& position, int64_t size, void* data, uint64_t bytes) {
    const int64_t target = zip_source_seek_compute_offset(position, size, data, bytes, &error);
    if (target < 0) return -1;
    position = target;
    return 0;
  }

  int64_t Transferred(int64_t bytes, const absl::Status& status) {
    if (status.ok()) return bytes;
    failure.Update(status);
    zip_error_set(&error, ZIP_ER_INTERNAL, 0);
    return -1;
  }

  const InputFile* old;
  OutputFile& out;
  int64_t read_at = 0;
  int64_t write_at = 0;
  int64_t new_size = 0;
  zip_error_t error{};
  absl::Status failure;  // The first of either file, which says more than `error` can.
};

}  // namespace

absl::Status RewriteZip(const InputFile* old, absl::FunctionRef<absl::Status(zip*)> change,
                        OutputFile& out) {
  ZipStorage storage{old, out};
  zip_error_t error;
  zip_error_init(&error);
  const absl::Cleanup free_text = [&] { zip_error_fini(&error); };
  zip_source_t* source = zip_source_function_create(ZipStorage::Callback, &storage, &error);
  std::unique_ptr<zip_t, decltype(&zip_discard)> archive(
      zip_open_from_source(source, old ? 0 : ZIP_TRUNCATE, &error), zip_discard);
  if (!archive) {
    zip_source_free(source);  // libzip takes it over only on success.
    return BadFile("cannot open it: ", zip_error_strerror(&error));
  }
  RETURN_IF_ERROR(change(archive.get()));
  if (zip_close(archive.get()) != 0) {
    RETURN_IF_ERROR(storage.failure);
    return BadFile("cannot write it: ", zip_strerror(archive.get()));
  }
  std::ignore = archive.release();  // Closing freed it.
  return storage.failure;
}

}  // namespace tensift
