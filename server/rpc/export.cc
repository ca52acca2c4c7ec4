// The call that sends many resident tensors as of one moment.

#include <string>
#include <utility>

#include "proto/resident_codec.h"
#include "proto/tensor_codec.h"
#include "server/rpc/handlers.h"

namespace tensift::rpc {
namespace {

constexpr int kDescriptionsInOneMessage = 1000;

}  // namespace

Task ExportTensors(Call& call, const Backend& backend) {
  store::Key prefix;
  {
    v1::ExportTensorsRequest request;
    CO_RETURN_IF_ERROR(
        co_await ReadNamespace(call, store::Access::kRead, request, prefix.name_space));
    prefix.name = request.prefix();
  }
  call.LeaveIntake();

  runtime::Exporter& exporter = backend.engine.exporter();
  using Taken = absl::StatusOr<runtime::Exporter::Snapshot>;
  const Taken taken =
      co_await Await<Taken>([&](Callback<Taken> then) { exporter.Take(prefix, std::move(then)); });
  const store::DataDir& data_dir = backend.engine.data_dir();
  CO_RETURN_IF_ERROR(co_await Durable(call, data_dir, data_dir.TicketOfPrefix(prefix)));
  CO_RETURN_IF_ERROR(taken.status());
  const runtime::Exporter::Snapshot& snapshot = *taken;

  v1::ExportTensorsResponse part;
  for (const Resident& tensor : snapshot->tensors()) {
    if (part.tensors_size() == kDescriptionsInOneMessage) {
      CO_RETURN_IF_ERROR(co_await call.Write(part));
      part.Clear();
    }
    proto::Encode(tensor, *part.add_tensors());
  }
  while (!snapshot->done()) {
    CO_RETURN_IF_ERROR(co_await call.Write(part));
    part.Clear();
    using Read = absl::StatusOr<store::Snapshot::Piece>;
    const Read piece = co_await Await<Read>(
        [&](Callback<Read> then) { exporter.Next(snapshot, std::move(then)); });
    CO_RETURN_IF_ERROR(piece.status());
    part.mutable_chunk()->set_name(piece->name);
    part.mutable_chunk()->set_data(proto::ShareBytes(piece->bytes));
  }
  call.WriteLast(part);
  co_return absl::OkStatus();
}

}  // namespace tensift::rpc
