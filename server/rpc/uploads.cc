#include "server/rpc/uploads.h"

#include <string_view>

#include "proto/chunks.h"
#include "server/rpc/handlers.h"
#include "tensift/v1/service.pb.h"

namespace tensift::rpc {
namespace {

constexpr size_t kShortestUploadId = 16;

absl::Status NoSuchUpload() {
  return Error(Reason::kNotFound, "no upload with that id is on this server");
}

absl::Status NotNow(std::string_view cause) {
  return Error(Reason::kOverloaded, cause, "; send its bytes again, or on the stream");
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

std::shared_ptr<Uploads::Upload> Uploads::Find(const Call& call) const {
  const std::lock_guard lock(mutex_);
  const auto found = by_id_.find(call.upload_id);
  if (found == by_id_.end() || found->second->caller != call.identity.number) return nullptr;
  return found->second;
}

// Even a part with no upload is read if there is memory. It may have overtaken its upload's call,
// and a proxy that is left with a call's unread bytes can jam its client's whole connection.
Task UploadPart(Call& call, const Backend& backend) {
  std::shared_ptr<Uploads::Upload> upload = backend.uploads.Find(call);

  // A part neither waits for memory nor passes those who do, since its stream can bring the bytes.
  runtime::Budget& budget = backend.engine.devices()[0]->budget();
  runtime::Budget::Stake stake(budget, upload ? upload->party : call.party(), call.evictor());
  const int64_t bytes = backend.limits.max_message_bytes;
  if (budget.waiting() > 0 || !stake.CanReserve(bytes) || !stake.TryReserve(bytes)) {
    co_return upload ? NotNow("no memory is free for a part") : NoSuchUpload();
  }

  v1::UploadPartRequest request;
  CO_RETURN_IF_ERROR((co_await call.ReadReserved(request, [] {})).status());
  if (!upload) upload = backend.uploads.Find(call);
  if (!upload) co_return NoSuchUpload();
  {
    const std::lock_guard lock(upload->mutex);
    if (!upload->assembler) co_return NotNow("the part's upload is not taking chunks");
    CO_RETURN_IF_ERROR(upload->assembler->Place(request.chunk(), request.offset()));
  }
  call.WriteLast(v1::UploadPartResponse());
  co_return absl::OkStatus();
}

}  // namespace tensift::rpc
