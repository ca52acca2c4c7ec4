// Runs the operation suite's programs on $TENSIFT_TEST_DEVICE of the server at
// $TENSIFT_TEST_SERVER. A Client would pack and unpack bools, and the suite checks their bytes, so
// this calls the generated stub.
#include <cstdlib>
#include <string>
#include <utility>

#include "client/cpp/transfer.h"
#include "grpcpp/create_channel.h"
#include "proto/chunks.h"
#include "proto/service_codec.h"
#include "tensift/v1/service.grpc.pb.h"
#include "tensor/error.h"
#include "tests/server/ops/operation_test.h"

namespace tensift::ops {
namespace {

const char* const kAddress = std::getenv("TENSIFT_TEST_SERVER");
const char* const kDevice = std::getenv("TENSIFT_TEST_DEVICE");

absl::StatusOr<v1::ExecuteResponse> Call(const v1::ExecuteRequest& request) {
  static v1::TensorService::Stub stub(
      grpc::CreateChannel(kAddress, grpc::InsecureChannelCredentials()));
  grpc::ClientContext context;
  v1::ExecuteResponse response;
  const grpc::Status status = stub.Execute(&context, request, &response);
  if (status.ok()) return response;
  const auto& trailers = context.GetServerTrailingMetadata();
  const auto trailer = trailers.find(proto::kReasonTrailer);
  if (trailer == trailers.end()) return absl::UnknownError(status.error_message());
  const std::string reason(trailer->second.begin(), trailer->second.end());
  return Error(ParseReason(reason).value_or(Reason::kInternal), status.error_message());
}

}  // namespace

void OperationTest::SetUp() {
  ASSERT_TRUE(kAddress && kDevice) << "set TENSIFT_TEST_SERVER and TENSIFT_TEST_DEVICE";
}

absl::StatusOr<TensorMap> OperationTest::Execute(Program program) {
  program.device = kDevice;
  v1::ExecuteRequest request;
  proto::Encode(program, proto::Elements::kInMessage, request);
  ASSIGN_OR_RETURN(const v1::ExecuteResponse response, Call(request));
  ASSIGN_OR_RETURN(Reply reply, proto::Decode(response));
  RETURN_IF_ERROR(AllocateOutputs(program, reply, Heap()));
  proto::Assembler assembler("output");
  for (const auto& [name, tensor] : reply.outputs) {
    RETURN_IF_ERROR(assembler.Expect(name, response.outputs().at(name), tensor));
  }
  RETURN_IF_ERROR(assembler.Finish());
  EXPECT_THAT(reply.stats.device, testing::StartsWith(kDevice));
  return std::move(reply.outputs);
}

}  // namespace tensift::ops
