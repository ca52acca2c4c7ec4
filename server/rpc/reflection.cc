// gRPC's own reflection service would read outside the intake, and start a thread for each stream.

#include <set>

#include "google/protobuf/descriptor.h"
#include "google/protobuf/descriptor.pb.h"
#include "server/rpc/handlers.h"
#include "standard/reflection.pb.h"

namespace tensift::rpc {
namespace {

using ::google::protobuf::DescriptorPool;
using ::google::protobuf::FileDescriptor;
using Request = ::grpc::reflection::v1::ServerReflectionRequest;
using Response = ::grpc::reflection::v1::ServerReflectionResponse;

void NotFound(Response& response) {
  response.mutable_error_response()->set_error_code(static_cast<int>(absl::StatusCode::kNotFound));
  response.mutable_error_response()->set_error_message("the server has no such file or symbol");
}

// The file comes first. A client asks for its imports by name if it lacks them, but some expect
// all.
void AddWithImports(const FileDescriptor& file, std::set<const FileDescriptor*>& added,
                    Response& response) {
  if (!added.insert(&file).second) return;
  google::protobuf::FileDescriptorProto message;
  file.CopyTo(&message);
  file.CopyJsonNameTo(&message);
  response.mutable_file_descriptor_response()->add_file_descriptor_proto(
      message.SerializeAsString());
  for (int i = 0; i < file.dependency_count(); ++i) {
    AddWithImports(*file.dependency(i), added, response);
  }
}

void Describe(const FileDescriptor* file, Response& response) {
  std::set<const FileDescriptor*> added;
  file ? AddWithImports(*file, added, response) : NotFound(response);
}

Response Answer(const Request& request) {
  const DescriptorPool& pool = *DescriptorPool::generated_pool();
  Response response;
  response.set_valid_host(request.host());
  *response.mutable_original_request() = request;
  if (request.has_file_by_filename()) {
    Describe(pool.FindFileByName(request.file_by_filename()), response);
  } else if (request.has_file_containing_symbol()) {
    Describe(pool.FindFileContainingSymbol(request.file_containing_symbol()), response);
  } else if (request.has_all_extension_numbers_of_type()) {
    response.mutable_all_extension_numbers_response()->set_base_type_name(
        request.all_extension_numbers_of_type());  // No message has extensions.
  } else if (request.has_list_services()) {
    for (const char* name : {"grpc.health.v1.Health", "grpc.reflection.v1.ServerReflection",
                             "tensift.v1.TensorService"}) {
      response.mutable_list_services_response()->add_service()->set_name(name);
    }
  } else {
    NotFound(response);
  }
  return response;
}

}  // namespace

Task Reflect(Call& call, const Backend& /*backend*/) {
  while (true) {
    Request request;
    const absl::StatusOr<bool> came = co_await call.Read(request);
    if (!came.ok() || !*came) co_return came.status();
    const Response response = Answer(request);
    CO_RETURN_IF_ERROR(co_await call.Write(response));
  }
}

}  // namespace tensift::rpc
