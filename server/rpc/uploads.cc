#include "server/rpc/uploads.h"

#include <utility>

#include "proto/chunks.h"
#include "server/rpc/handlers.h"
#include "tensift/v1/service.pb.h"

namespace tensift::rpc {
namespace {

constexpr size_t kShortestUploadId = 16;

absl::Status NoSuchUpload() {
  return Error(Reason::kNotFound, "no upload with that id is taking chunks on this server");
}

}  // namespace

Uploads::Opening::Opening(Uploads& uploads, const Call& call)
    : uploads_(uploads), id_(call.upload_id) {
  if (id_.size() < kShortestUploadId) return;
  const auto upload = std::make_shared<Upload>(call.identity.number, call.party());
  const std::lock_guard lock(uploads_.mutex_);
  if (uploads_.by_id_.emplace(id_, upload).second) upload_ = upload;
}

Uploads::Opening::~Opening() {
  if (!upload_) return;
  SendTo(nullptr);
  const std::lock_guard lock(uploads_.mutex_);
  uploads_.by_id_.erase(id_);
}

void Uploads::Opening::SendTo(proto::Assembler* assembler) const {
  if (!upload_) return;
  const std::lock_guard lock(upload_->mutex);
  upload_->assembler = assembler;
}

absl::StatusOr<std::shared_ptr<Uploads::Upload>> Uploads::Find(const Call& call) const {
  const std::lock_guard lock(mutex_);
  const auto found = by_id_.find(call.upload_id);
  if (found == by_id_.end() || found->second->caller != call.identity.number) return NoSuchUpload();
  return found->second;
}

Task UploadPart(Call& call, const Backend& backend) {
  const absl::StatusOr<std::shared_ptr<Uploads::Upload>> found = backend.uploads.Find(call);
  CO_RETURN_IF_ERROR(found.status());
  Uploads::Upload& upload = **found;

  // A part neither waits for memory nor passes those who do, since its stream can bring the bytes.
  runtime::Budget& budget = backend.engine.devices()[0]->budget();
  runtime::Budget::Stake stake(budget, upload.party, call.evictor());
  const int64_t bytes = backend.limits.max_message_bytes;
  if (budget.waiting() > 0 || !stake.CanReserve(bytes) || !stake.TryReserve(bytes)) {
    co_return Error(Reason::kOverloaded, "no memory is free for a part; send it on the stream");
  }

  v1::UploadPartRequest request;
  CO_RETURN_IF_ERROR((co_await call.ReadReserved(request, [] {})).status());
  {
    const std::lock_guard lock(upload.mutex);
    if (!upload.assembler) co_return NoSuchUpload();
    CO_RETURN_IF_ERROR(upload.assembler->Place(request.chunk(), request.offset()));
  }
  call.WriteLast(v1::UploadPartResponse());
  co_return absl::OkStatus();
}

}  // namespace tensift::rpc
