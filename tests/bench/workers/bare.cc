// gRPC with nothing behind it, as its manual advises: the callback API, Cords that copy nothing,
// large frames, tcmalloc, and windows that grow as they like. Neither side looks at the bytes.
//
// With no arguments it is the server, which prints its port and ends with its standard input. As a
// worker it sends x, and takes: HOST:PORT CALLERS CALLS [BYTES]. With BYTES it streams x and gets
// that many back. Without, x is echoed.

#include <algorithm>
#include <iostream>
#include <memory>
#include <string>

#include "core/program/server_info.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/server_builder.h"
#include "tests/bench/workers/crowd.h"
#include "workers/bare.grpc.pb.h"

namespace tensift::bench {
namespace {

absl::Cord Borrow(const char* data, int64_t bytes) {
  return absl::MakeCordFromExternal({data, static_cast<size_t>(bytes)}, [] {});
}

class Trader : public grpc::ServerBidiReactor<Parcel, Parcel> {
 public:
  explicit Trader(const std::string& goods) : goods_(goods) { StartRead(&parcel_); }

 private:
  void OnReadDone(bool ok) override {
    if (!ok) return OnWriteDone(true);
    owed_ = parcel_.wanted_bytes();
    StartRead(&parcel_);
  }

  void OnWriteDone(bool ok) override {
    if (!ok || owed_ == 0) return Finish(grpc::Status::OK);
    const int64_t bytes = std::min(owed_, kChunkBytes);
    owed_ -= bytes;
    parcel_.set_data(Borrow(&goods_.at(owed_), bytes));
    StartWrite(&parcel_);
  }

  void OnDone() override { delete this; }

  const std::string& goods_;
  Parcel parcel_;
  int64_t owed_ = 0;
};

class Service : public Bare::CallbackService {
  grpc::ServerUnaryReactor* Echo(grpc::CallbackServerContext* context, const Parcel* request,
                                 Parcel* reply) override {
    reply->set_data(request->data());
    grpc::ServerUnaryReactor* reactor = context->DefaultReactor();
    reactor->Finish(grpc::Status::OK);
    return reactor;
  }

  grpc::ServerBidiReactor<Parcel, Parcel>* Trade(grpc::CallbackServerContext*) override {
    return new Trader(goods_);
  }

  const std::string goods_ = std::string(64 * kMiB, 1);
};

int RunServer() {
  Service service;
  int port = 0;
  const auto server = grpc::ServerBuilder()
                          .AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port)
                          .AddChannelArgument(GRPC_ARG_HTTP2_MAX_FRAME_SIZE, int{2 * kChunkBytes})
                          .RegisterService(&service)
                          .BuildAndStart();
  if (server == nullptr) return 1;
  std::cout << port << '\n' << std::flush;
  std::cin.get();
  return 0;
}

// Gives x back if the call went well.
absl::StatusOr<Tensor> Checked(const grpc::Status& status, int64_t missing_bytes, const Tensor& x) {
  if (status.ok() && missing_bytes == 0) return x;
  return Error(Reason::kInternal, missing_bytes, " bytes are missing: ", status.error_message());
}

absl::StatusOr<Tensor> Echo(Bare::Stub& stub, const Tensor& x) {
  grpc::ClientContext context;
  Parcel request;
  Parcel reply;
  request.set_data(Borrow(x.buffer.data<char>(), x.byte_size()));
  const grpc::Status status = stub.Echo(&context, request, &reply);
  return Checked(status, x.byte_size() - std::ssize(reply.data()), x);
}

absl::StatusOr<Tensor> Trade(Bare::Stub& stub, const Tensor& x, int64_t wanted_bytes) {
  grpc::ClientContext context;
  const auto stream = stub.Trade(&context);
  Parcel parcel;
  parcel.set_wanted_bytes(wanted_bytes);
  for (int64_t sent = 0; sent < x.byte_size(); sent += kChunkBytes) {
    parcel.set_data(Borrow(x.buffer.data<char>(sent), std::min(kChunkBytes, x.byte_size() - sent)));
    stream->Write(parcel);
  }
  stream->WritesDone();
  while (stream->Read(&parcel)) wanted_bytes -= std::ssize(parcel.data());
  return Checked(stream->Finish(), wanted_bytes, x);
}

absl::StatusOr<Job> Prepare(Setup& setup) {
  const std::vector<std::string>& words = setup.arguments;
  grpc::ChannelArguments settings;
  settings.SetInt(GRPC_ARG_HTTP2_MAX_FRAME_SIZE, 2 * kChunkBytes);
  settings.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  const std::shared_ptr stub = Bare::NewStub(
      grpc::CreateCustomChannel(words[0], grpc::InsecureChannelCredentials(), settings));
  const Tensor& x = setup.operands.at("x");
  if (words.size() == 3) return Crowd([stub, &x] { return Echo(*stub, x); }, words[1], words[2]);
  const auto trade = [stub, &x, bytes = std::stoll(words[3])] { return Trade(*stub, x, bytes); };
  return Crowd(trade, words[1], words[2]);
}

}  // namespace
}  // namespace tensift::bench

int main(int argc, char** argv) {
  return argc == 1 ? tensift::bench::RunServer()
                   : tensift::bench::Serve(argc, argv, tensift::bench::Prepare);
}
