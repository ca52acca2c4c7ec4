// Makes calls with the C++ client. ../puppet.py says what comes in and goes out.

#include <chrono>
#include <iostream>
#include <optional>
#include <string>
#include <thread>

#include "absl/strings/escaping.h"
#include "client/cpp/client.h"
#include "nlohmann/json.hpp"

namespace tensift {
namespace {

using Json = nlohmann::json;
using std::chrono::milliseconds;

Expr Decode(const Json& value) {
  if (value.contains("resident")) return Load(value["resident"]);
  if (value.contains("bool")) return value["bool"].get<bool>();
  if (value.contains("float")) return value["float"].get<double>();
  if (value.contains("int")) return int64_t{std::stoll(value["int"].get<std::string>())};
  std::string bytes;
  absl::Base64Unescape(value["data"].get<std::string>(), &bytes);
  return *Tensor::FromBytes(*ParseDType(value["dtype"].get<std::string>()),
                            Shape(value["shape"].begin(), value["shape"].end()),
                            {reinterpret_cast<const std::byte*>(bytes.data()), bytes.size()});
}

Json Encode(const Tensor& tensor) {
  const std::string_view bytes(tensor.buffer.data<char>(), tensor.byte_size());
  return {
      {"dtype", Name(tensor.dtype)}, {"shape", tensor.shape}, {"data", absl::Base64Escape(bytes)}};
}

class Puppet {
 public:
  absl::StatusOr<Json> Obey(const Json& order) {
    Variables values;
    const Json given = order.value("values", Json::object());
    for (const auto& [name, value] : given.items()) values.emplace(name, Decode(value));
    std::stop_source stop;
    CallOptions options{.stop = stop.get_token()};
    if (order.contains("timeout_ms")) options.timeout = milliseconds(order["timeout_ms"]);
    std::jthread canceller;
    if (order.contains("cancel_ms")) {
      canceller = std::jthread([&] {
        std::this_thread::sleep_for(milliseconds(order["cancel_ms"]));
        stop.request_stop();
      });
    }
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < order.value("repeat", 1); ++i) {
      answer_ = Json::object();
      results_.clear();
      RETURN_IF_ERROR(Call(order, values, options));
    }
    answer_["seconds"] =
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    answer_["results"] = Json::array();
    for (const Tensor& result : results_) answer_["results"].push_back(Encode(result));
    return answer_;
  }

 private:
  absl::Status Call(const Json& order, const Variables& v, const CallOptions& options) {
    const std::string call = order["call"];
    if (call == "connect") {
      ASSIGN_OR_RETURN(client_, Client::Create({.address = order["address"],
                                                .token = order.value("token", ""),
                                                .name_space = order.value("namespace", "default"),
                                                .tls = {.ca = order.value("ca", ""),
                                                        .cert = order.value("cert", ""),
                                                        .key = order.value("key", "")},
                                                .retries = order.value("retries", 5)}));
      return absl::OkStatus();
    }
    if (call == "run") {
      const TextOptions terms{order.value("writes", false),
                              order.value("if_versions", VersionMap())};
      return Take(client_->Eval(order["text"], v, terms, options));
    }
    if (call == "select") return Take(MaskedSelect(v.at("x"), v.at("mask")), options);
    if (call == "assign")
      return Take(MaskedAssign(v.at("x"), v.at("mask"), v.at("value")), options);
    if (call == "reshape_like") return Take(ReshapeLike(v.at("x"), v.at("like")), options);
    if (call == "watch") {
      ASSIGN_OR_RETURN(Program program, TextProgram(order["text"], v));
      ASSIGN_OR_RETURN(watcher_, client_->Watch(std::move(program)));
    }
    if (call == "watch" || call == "next") return Take(watcher_->Next());
    return CallOnResident(order, v, options);
  }

  absl::Status CallOnResident(const Json& order, const Variables& v, const CallOptions& options) {
    const std::string call = order["call"];
    const std::string name = order["name"];
    StoreOptions store{.if_absent = order.value("if_absent", false)};
    if (order.contains("if_version")) store.if_version = order["if_version"];
    if (order.contains("ttl_ms")) store.ttl = milliseconds(order["ttl_ms"]);
    if (order.contains("transient")) store.transient = true;
    if (call == "put") return client_->Put(name, v.at("x"), store, options).status();
    if (call == "get") {
      ASSIGN_OR_RETURN(const Reply reply, client_->Run({.steps = {{op::Load{name}}}}, options));
      answer_["version"] = reply.residents[0].version;
      return Take(reply);
    }
    if (call == "append") {
      ASSIGN_OR_RETURN(const Appended grown, client_->Append(name, v.at("rows"), store.if_version));
      answer_["rows"] = {grown.rows.start, grown.rows.stop};
    } else if (call == "delete") {
      ASSIGN_OR_RETURN(const Resident old, client_->Delete(name, store.if_version, options));
      answer_["version"] = old.version;
    } else {
      ASSIGN_OR_RETURN(const std::vector<Resident> all, client_->List(name));
      answer_["listed"] = Json::array();
      for (const Resident& one : all) {
        answer_["listed"].push_back({one.name, Name(one.dtype), one.shape, one.ttl.has_value()});
      }
    }
    return absl::OkStatus();
  }

  absl::Status Take(const Expr& value, const CallOptions& options) {
    ASSIGN_OR_RETURN(results_.emplace_back(), client_->Evaluate(value, options));
    return absl::OkStatus();
  }

  absl::Status Take(const absl::StatusOr<Reply>& reply) {
    RETURN_IF_ERROR(reply.status());
    results_ = ResultsOf(*reply);
    return absl::OkStatus();
  }

  std::optional<Client> client_;
  std::optional<Watcher> watcher_;
  Json answer_;
  std::vector<Tensor> results_;
};

}  // namespace
}  // namespace tensift

int main() {
  std::ios::sync_with_stdio(false);
  tensift::Puppet puppet;
  for (std::string line; std::getline(std::cin, line);) {
    const auto answer = puppet.Obey(nlohmann::json::parse(line));
    const nlohmann::json failure = {{"reason", Name(tensift::ReasonOf(answer.status()))},
                                    {"message", answer.status().message()}};
    std::cout << answer.value_or(failure) << '\n' << std::flush;
  }
}
