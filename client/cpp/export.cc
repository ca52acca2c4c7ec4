// The call of a Connection that writes resident tensors to a file.

#include <algorithm>
#include <utility>

#include "client/cpp/call.h"
#include "core/files/archive_writer.h"
#include "proto/resident_codec.h"

namespace tensift {

// One attempt's reply: the descriptions, and then the elements as one run of bytes.
class Connection::ExportReader {
 public:
  ExportReader(Call& call, const v1::ExportTensorsRequest& request)
      : call_(call), stream_(call.stub().ExportTensors(call.Begin(), request)) {}

  absl::StatusOr<std::vector<Resident>> WriteTo(ArchiveWriter& file) {
    absl::Status received = ReadDescriptions();
    if (received.ok() && !tensors_.empty()) {
      std::vector<NamedTensor> headers;
      for (const Resident& tensor : tensors_) {
        headers.push_back({tensor.name, {tensor.dtype, tensor.shape}});
        progress_.total_bytes += tensor.size_bytes;
      }
      received = file.Write(headers, std::bind_front(&ExportReader::Read, this));
    }
    if (received.ok() && !has_ended_ && (!unread_.empty() || Advance())) {
      received = Error(Reason::kInternal, "the server sent more bytes than its tensors take");
    }
    // If the stream ended early, its status says why.
    RETURN_IF_ERROR(call_.Finish(*stream_, has_ended_ ? absl::OkStatus() : received));
    RETURN_IF_ERROR(received);
    return std::move(tensors_);
  }

 private:
  // Takes the next message, unless the stream has ended.
  bool Advance() {
    has_ended_ = has_ended_ || !stream_->Read(&message_);
    if (has_ended_) return false;
    unread_ = message_.chunk().data();
    return true;
  }

  absl::Status ReadDescriptions() {
    while (Advance() && !message_.has_chunk()) {
      for (const v1::Resident& tensor : message_.tensors()) {
        ASSIGN_OR_RETURN(tensors_.emplace_back(), proto::Decode(tensor));
      }
    }
    return absl::OkStatus();
  }

  absl::Status Read(void* out, int64_t bytes) {
    for (char* to = static_cast<char*>(out); bytes > 0;) {
      if (unread_.empty() && !Advance()) return Error(Reason::kInternal, "the export is cut short");
      if (unread_.empty()) continue;
      const std::string_view run = unread_.Chunks().begin()->substr(0, bytes);
      to = std::ranges::copy(run, to).out;
      bytes -= std::ssize(run);
      unread_.RemovePrefix(run.size());
      if (unread_.empty()) call_.Advance(progress_, std::ssize(message_.chunk().data()));
    }
    return absl::OkStatus();
  }

  Call& call_;
  const std::unique_ptr<grpc::ClientReader<v1::ExportTensorsResponse>> stream_;
  v1::ExportTensorsResponse message_;
  absl::Cord unread_;  // Of its chunk.
  bool has_ended_ = false;
  std::vector<Resident> tensors_;
  Progress progress_{Progress::Direction::kDownload};
};

absl::StatusOr<std::vector<Resident>> Connection::ExportTensors(const std::filesystem::path& path,
                                                                const ExportOptions& which,
                                                                const CallOptions& options) const {
  v1::ExportTensorsRequest request;
  request.set_namespace_(options_.name_space);
  request.set_prefix(which.prefix);
  Call call(*this, options);
  return call.Persist([&]() -> absl::StatusOr<std::vector<Resident>> {
    ASSIGN_OR_RETURN(ArchiveWriter file, ArchiveWriter::Create(path, which.metadata));
    ASSIGN_OR_RETURN(std::vector<Resident> tensors, ExportReader(call, request).WriteTo(file));
    RETURN_IF_ERROR(file.Commit());
    return tensors;
  });
}

}  // namespace tensift
