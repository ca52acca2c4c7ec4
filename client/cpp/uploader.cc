#include "client/cpp/uploader.h"

#include <algorithm>
#include <future>
#include <iterator>
#include <utility>

#include "core/base/secret.h"
#include "proto/service_codec.h"
#include "proto/tensor_codec.h"

namespace tensift {
namespace {

constexpr size_t kFewestPieces = 4;
constexpr int64_t kMostParts = 64;

// What is on its way may take this long at the rate so far, so a slow link gets few parts or none.
constexpr std::chrono::duration<double> kMostQueued(1.5);
constexpr std::chrono::seconds kPartTimeout(10);

}  // namespace

struct Connection::Uploader::Part {
  size_t piece;
  grpc::ClientContext context;
  std::optional<std::stop_callback<std::function<void()>>> on_stop;
  v1::UploadPartRequest request;
  v1::UploadPartResponse response;
  std::future<bool> arrived;
};

Connection::Uploader::Uploader(Call& call, const TensorMap& inputs, grpc::ClientContext& context)
    : call_(call), most_parts_(kMostParts) {
  for (const auto& [name, input] : inputs) {
    const int64_t bytes = input.has_elements() ? input.byte_size() : 0;
    for (int64_t at = 0; at < bytes; at += kChunkBytes) {
      unsent_.insert(unsent_.end(), pieces_.size());
      pieces_.push_back({&name, at, input.buffer.Part(at, std::min(kChunkBytes, bytes - at))});
    }
    progress_.total_bytes += bytes;
  }
  if (pieces_.size() < kFewestPieces) return;
  context.AddMetadata(proto::kUploadHeader, id_ = NewSecret());
}

Connection::Uploader::~Uploader() {
  for (Part& part : parts_) part.context.TryCancel();
  for (const Part& part : parts_) part.arrived.wait();
}

// The stream's chunks come in order, so to reach a part that failed it repeats some that did not.
bool Connection::Uploader::Next(v1::Chunk& chunk) {
  for (auto part = parts_.begin(); part != parts_.end();) {
    const bool is_pending = part->arrived.wait_for(Clock::duration::zero()) != std::future_status::ready;
    if (is_pending && !unsent_.empty()) {
      ++part;
      continue;
    }
    Settle(*part);
    part = parts_.erase(part);
  }
  if (unsent_.empty()) return false;
  const Piece& piece = pieces_[front_];
  chunk.set_name(*piece.name);
  chunk.set_data(proto::ShareBytes(piece.bytes));
  front_was_unsent_ = unsent_.erase(front_++) > 0;
  if (progress_.bytes > 0) SendParts();
  chunk_began_ = Clock::now();
  if (front_ == 1) began_ = chunk_began_;
  return true;
}

void Connection::Uploader::Sent() {
  const int64_t bytes = pieces_[front_ - 1].bytes.size();
  if (bytes == kChunkBytes) call_.connection().NoteRoundTrip(Clock::now() - chunk_began_);
  if (front_was_unsent_) call_.Advance(progress_, bytes);
}

// A server reads a chunk only once it has admitted the upload, so parts wait for a whole one.
void Connection::Uploader::SendParts() {
  if (id_.empty() || call_.connection().is_near_) return;
  const double chunks = static_cast<double>(progress_.bytes / kChunkBytes);
  const double allowed = std::min(chunks * (kMostQueued / (Clock::now() - began_)),
                                  static_cast<double>(most_parts_));
  while (!unsent_.empty() && static_cast<double>(parts_.size() + 1) <= allowed) {
    Part& part = parts_.emplace_back(unsent_.extract(std::prev(unsent_.end())).value());
    const Piece& piece = pieces_[part.piece];
    part.request.mutable_chunk()->set_name(*piece.name);
    part.request.mutable_chunk()->set_data(proto::ShareBytes(piece.bytes));
    part.request.set_offset(piece.offset);
    call_.Configure(part.context, kPartTimeout);
    part.context.AddMetadata(proto::kUploadHeader, id_);
    part.on_stop.emplace(call_.options().stop, [&part] { part.context.TryCancel(); });
    const auto arrived = std::make_shared<std::promise<bool>>();
    part.arrived = arrived->get_future();
    call_.stub().async()->UploadPart(
        &part.context, &part.request, &part.response,
        [arrived](const grpc::Status& status) { arrived->set_value(status.ok()); });
  }
}

// Each failure costs a place, so a server that is short of memory gets fewer parts, and one that
// takes none soon gets none.
void Connection::Uploader::Settle(Part& part) {
  const bool has_arrived = part.arrived.get();
  if (!has_arrived) --most_parts_;
  if (has_arrived || part.piece < front_) {
    call_.Advance(progress_, pieces_[part.piece].bytes.size());
  } else {
    unsent_.insert(part.piece);
  }
}

}  // namespace tensift
