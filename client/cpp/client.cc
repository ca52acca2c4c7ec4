#include "client/cpp/client.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "client/cpp/connection.h"
#include "client/cpp/transfer.h"
#include "core/text/address.h"

namespace tensift {
namespace {

// The rest of the message is for the steps.
constexpr int64_t kMaxWatchInputBytes = kMaxMessageBytes / 2;

absl::Status CheckAddress(std::string_view address) {
  if (IsUnixAddress(address)) return absl::OkStatus();
  const std::optional<HostPort> parsed = ParseHostPort(address);
  if (parsed && parsed->port != 0) return absl::OkStatus();
  return Error(Reason::kInvalidValue, "the address ", Quoted(address),
               " is neither HOST:PORT nor unix:PATH");
}

// The message never shows the token.
absl::Status CheckToken(std::string_view token) {
  const auto bad = std::ranges::find_if_not(token, absl::ascii_isgraph);
  if (bad == token.end()) return absl::OkStatus();
  return Error(Reason::kInvalidValue, "byte ", bad - token.begin() + 1,
               " of the token is a space, a control character or not ASCII");
}

absl::StatusOr<Tensor> OnlyOutput(const Client& client, const ProgramBuilder& builder,
                                  const CallOptions& options) {
  ASSIGN_OR_RETURN(Program program, builder.Build());
  ASSIGN_OR_RETURN(Reply reply, client.Run(std::move(program), options));
  return std::move(reply.outputs.begin()->second);
}

absl::StatusOr<Resident> ResidentIn(const Reply& reply, const std::string& name) {
  const auto found = std::ranges::find(reply.residents, name, &Resident::name);
  if (found != reply.residents.end()) return *found;
  return Error(Reason::kInternal, "the server's reply does not mention ", Quoted(name));
}

}  // namespace

absl::StatusOr<Client> Client::Create(ClientOptions options) {
  // A token that was read from a file ends in a newline.
  absl::StripAsciiWhitespace(&options.token);
  absl::StripAsciiWhitespace(&options.address);
  RETURN_IF_ERROR(CheckAddress(options.address));
  RETURN_IF_ERROR(CheckToken(options.token));
  ASSIGN_OR_RETURN(auto connection, Connection::Open(std::move(options)));
  return Client(std::move(connection));
}

Allocator& Client::shared_memory() const { return connection_->lender(); }

absl::StatusOr<Tensor> Client::Evaluate(const Expr& value, const CallOptions& options) const {
  ProgramBuilder builder;
  builder.Output(value);
  return OnlyOutput(*this, builder, options);
}

absl::StatusOr<Tensor> Client::EvaluateShape(const Expr& value, const CallOptions& options) const {
  ProgramBuilder builder;
  builder.OutputShape(value);
  return OnlyOutput(*this, builder, options);
}

absl::StatusOr<Reply> Client::Eval(std::string text, const Variables& variables,
                                   TextOptions text_options, const CallOptions& options) const {
  ASSIGN_OR_RETURN(Program program,
                   TextProgram(std::move(text), variables, std::move(text_options)));
  return Run(std::move(program), options);
}

absl::StatusOr<Resident> Client::Put(const std::string& name, const Expr& value,
                                     const StoreOptions& store, const CallOptions& options) const {
  ProgramBuilder builder;
  builder.Store(name, value, store);
  ASSIGN_OR_RETURN(Program program, builder.Build());
  ASSIGN_OR_RETURN(const Reply reply, Run(std::move(program), options));
  return ResidentIn(reply, name);
}

absl::StatusOr<Appended> Client::Append(const std::string& name, const Expr& rows,
                                        std::optional<int64_t> if_version,
                                        const CallOptions& options) const {
  ProgramBuilder builder;
  builder.Append(name, rows, if_version);
  ASSIGN_OR_RETURN(Program program, builder.Build());
  ASSIGN_OR_RETURN(Reply reply, Run(std::move(program), options));
  ASSIGN_OR_RETURN(Resident tensor, ResidentIn(reply, name));
  return Appended{std::move(tensor), reply.appended[name]};
}

absl::StatusOr<Reply> Client::Run(Program program, const CallOptions& options) const {
  if (!options.device.empty()) program.device = options.device;
  AddDefaults(program);
  RETURN_IF_ERROR(PrepareRequest(program, &connection_->lender()));
  return connection_->Execute(
      program, options, [&](Reply& reply) { return UnpackOutputs(reply, *options.allocator); });
}

absl::StatusOr<Watcher> Client::Watch(const Expr& value) const {
  ProgramBuilder builder;
  builder.Output(value);
  ASSIGN_OR_RETURN(Program program, builder.Build());
  if (!program.steps.empty())
    program.outputs[0].name = program.steps.back().name = kDefaultResultName;
  return Watch(std::move(program));
}

absl::StatusOr<Watcher> Client::Watch(Program program) const {
  AddDefaults(program);
  RETURN_IF_ERROR(PrepareRequest(program));
  if (const int64_t bytes = ElementBytes(program.inputs); bytes > kMaxWatchInputBytes) {
    return Error(Reason::kLimitExceeded, "the watch's operands take ", FormatBytes(bytes),
                 ", and the limit is ", FormatBytes(kMaxWatchInputBytes),
                 "; make them resident tensors");
  }
  return Watcher(connection_, std::move(program));
}

absl::StatusOr<Reply> Watcher::Next(const CallOptions& options) {
  Program program = program_;
  if (!options.device.empty()) program.device = options.device;
  ASSIGN_OR_RETURN(Reply reply, connection_->Watch(program, seen_, options));
  RETURN_IF_ERROR(UnpackOutputs(reply, *options.allocator));
  seen_ = VersionsOf(reply);
  return reply;
}

absl::StatusOr<std::vector<Resident>> Client::Export(const std::filesystem::path& path,
                                                     const ExportOptions& which,
                                                     const CallOptions& options) const {
  return connection_->ExportTensors(path, which, options);
}

void Client::AddDefaults(Program& program) const {
  const ClientOptions& defaults = connection_->options();
  if (program.name_space == kDefaultNamespace) program.name_space = defaults.name_space;
  if (program.device.empty()) program.device = defaults.device;
}

absl::StatusOr<ServerInfo> Client::Info(const CallOptions& options) const {
  return connection_->GetServerInfo(options);
}

absl::StatusOr<std::vector<Resident>> Client::List(std::string_view prefix,
                                                   const CallOptions& options) const {
  return connection_->ListTensors(prefix, options);
}

absl::StatusOr<Resident> Client::Describe(std::string_view name, const CallOptions& options) const {
  return connection_->DescribeTensor(name, options);
}

absl::StatusOr<Resident> Client::Delete(std::string_view name, std::optional<int64_t> if_version,
                                        const CallOptions& options) const {
  return connection_->DeleteTensor(name, if_version, options);
}

absl::StatusOr<Resident> Client::Save(std::string_view name, const CallOptions& options) const {
  return connection_->SaveTensor(name, options);
}

absl::StatusOr<std::vector<RequestInfo>> Client::Requests(const CallOptions& options) const {
  return connection_->ListRequests(options);
}

absl::StatusOr<RequestInfo> Client::Cancel(std::string_view id, const CallOptions& options) const {
  return connection_->CancelRequest(id, options);
}

absl::StatusOr<std::vector<NamespaceInfo>> Client::Namespaces(const CallOptions& options) const {
  return connection_->ListNamespaces(options);
}

}  // namespace tensift
