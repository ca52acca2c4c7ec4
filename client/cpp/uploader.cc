#include "client/cpp/uploader.h"

#include <algorithm>
#include <future>
#include <iterator>
#include <utility>

#include "core/base/secret.h"
#include "grpcpp/generic/generic_stub.h"
#include "proto/service_codec.h"
#include "proto/tensor_codec.h"

namespace tensift {
namespace {

constexpr size_t kFewestPieces = 4;
constexpr int64_t kMostParts = 64;

// An empty message is as good a health check as any.
using Prober = grpc::TemplatedGenericStub<v1::UploadPartRequest, v1::UploadPartResponse>;
constexpr std::chrono::milliseconds kShortTrip(4);

// Parts begin once a stream has fallen behind this pace.
constexpr std::chrono::milliseconds kHeadStart(10);
constexpr std::chrono::milliseconds kBriskChunk(3);
// The parts on their way may take this long at the last rate, so a slow link gets few or none.
constexpr std::chrono::duration<double> kMostQueued(1.5);
constexpr std::chrono::seconds kPartTimeout(10);
constexpr std::chrono::seconds kStreamPause(1);
// No parts go for this long once one has missed a live upload, as most do behind a balancer.
constexpr std::chrono::minutes kRest(1);

}  // namespace

struct Connection::Uploader::Part {
  // The callback that settles `ending`.
  std::function<void(grpc::Status)> Expect() {
    const auto promise = std::make_shared<std::promise<grpc::StatusCode>>();
    ending = promise->get_future();
    return [promise](const grpc::Status& status) { promise->set_value(status.error_code()); };
  }

  size_t piece = 0;
  grpc::ClientContext context;
  std::optional<std::stop_callback<std::function<void()>>> on_stop;
  v1::UploadPartRequest request;
  v1::UploadPartResponse response;
  std::future<grpc::StatusCode> ending;
};

Connection::Uploader::Uploader(Call& call, const TensorMap& inputs, grpc::ClientContext& context)
    : call_(call), pace_(call.connection().pace_), most_parts_(kMostParts) {
  ++pace_.uploads;
  for (const auto& [name, input] : inputs) {
    const int64_t bytes = input.has_elements() ? input.byte_size() : 0;
    for (int64_t at = 0; at < bytes; at += kChunkBytes) {
      unsent_.insert(unsent_.end(), pieces_.size());
      pieces_.push_back({&name, at, input.buffer.Part(at, std::min(kChunkBytes, bytes - at))});
    }
    progress_.total_bytes += bytes;
  }
  if (pieces_.size() < kFewestPieces || !pace_.wants_parts()) return;
  context.AddMetadata(proto::kUploadHeader, id_ = NewSecret());
}

Connection::Uploader::~Uploader() {
  --pace_.uploads;
  parts_.splice(parts_.end(), probe_);
  for (Part& part : parts_) part.context.TryCancel();
  for (const Part& part : parts_) part.ending.wait();
}

// While parts are on their way, the stream sends only a chunk a second: enough not to be taken for
// stalled, and too little to take the connection's window from them. Its chunks must come in order,
// so it may repeat what parts have brought.
bool Connection::Uploader::Next(v1::Chunk& chunk) {
  if (front_ == 0) {
    began_ = chunk_began_ = Clock::now();
    if (!id_.empty()) Probe();
  }
  for (SendParts(); !parts_.empty(); SendParts()) {
    const std::future<grpc::StatusCode>& oldest = parts_.front().ending;
    if (unsent_.empty()) oldest.wait();
    if (oldest.wait_until(chunk_began_ + kStreamPause) != std::future_status::ready) break;
    SettleParts();
  }
  if (unsent_.empty()) {
    if (has_strays_) pace_.no_parts_until = Clock::now() + kRest;
    return false;
  }
  const Piece& piece = pieces_[front_];
  chunk.set_name(*piece.name);
  chunk.set_data(proto::ShareBytes(piece.bytes));
  front_was_unsent_ = unsent_.erase(front_++) > 0;
  chunk_began_ = Clock::now();
  return true;
}

void Connection::Uploader::Sent() {
  if (front_was_unsent_) Deliver(front_ - 1);
}

// Times a health check, to tell a long link from a busy server, where parts would only add work.
void Connection::Uploader::Probe() {
  Part& probe = probe_.emplace_back();
  Prober(call_.connection().channel_->channel)
      .UnaryCall(&probe.context, "/grpc.health.v1.Health/Check", {}, &probe.request,
                 &probe.response, [this, done = probe.Expect()](const grpc::Status& status) {
                   if (status.ok() && Clock::now() - began_ < kShortTrip) pace_.is_near = true;
                   done(status);
                 });
}

void Connection::Uploader::SendParts() {
  if (id_.empty() || has_strays_ || !pace_.wants_parts()) return;
  const double allowed = std::min(pace_.chunks_a_second * kMostQueued.count(),
                                  static_cast<double>(most_parts_) / pace_.uploads);
  while (!unsent_.empty() && static_cast<double>(parts_.size() + 1) <= allowed) {
    Part& part = parts_.emplace_back(unsent_.extract(std::prev(unsent_.end())).value());
    const Piece& piece = pieces_[part.piece];
    part.request.mutable_chunk()->set_name(*piece.name);
    part.request.mutable_chunk()->set_data(proto::ShareBytes(piece.bytes));
    part.request.set_offset(piece.offset);
    call_.Configure(part.context, kPartTimeout);
    part.context.AddMetadata(proto::kUploadHeader, id_);
    part.on_stop.emplace(call_.options().stop, [&part] { part.context.TryCancel(); });
    call_.stub().async()->UploadPart(&part.context, &part.request, &part.response, part.Expect());
  }
}

// Each failure costs a place, so a server that is short of memory gets fewer parts, and one that
// takes none soon gets none.
void Connection::Uploader::SettleParts() {
  parts_.remove_if([this](Part& part) {
    if (part.ending.wait_for(Clock::duration::zero()) != std::future_status::ready) return false;
    const grpc::StatusCode code = part.ending.get();
    if (code == grpc::OK || part.piece < front_) {
      Deliver(part.piece);
    } else {
      unsent_.insert(part.piece);
    }
    if (code != grpc::OK) --most_parts_;
    has_strays_ |= code == grpc::NOT_FOUND;
    return true;
  });
}

void Connection::Uploader::Deliver(size_t piece) {
  const int64_t bytes = pieces_[piece].bytes.size();
  call_.Advance(progress_, bytes);
  if (bytes < kChunkBytes) return;
  const std::chrono::duration<double> elapsed = Clock::now() - began_;
  std::atomic<double>& rate = pace_.chunks_a_second;
  // Parts fail until the upload is admitted, so failures before the first delivery do not count.
  if (whole_pieces_++ == 0) most_parts_ = kMostParts;
  if (rate > 0 || elapsed > kHeadStart + kBriskChunk * whole_pieces_) {
    rate = static_cast<double>(whole_pieces_) / elapsed.count();
  }
}

}  // namespace tensift
