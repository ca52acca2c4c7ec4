#include "server/flags.h"

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <optional>

#include "CLI/CLI.hpp"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/time/time.h"
#include "core/base/machine.h"
#include "core/text/address.h"
#include "core/text/size.h"
#include "server/default_folder.h"

namespace tensift {
namespace {

constexpr int kUsageError = 2;

// Adds flags to one section of the help. Each is also a variable: --data-dir is TENSIFT_DATA_DIR.
class Section {
 public:
  Section(CLI::App& app, std::string title) : app_(app), title_(std::move(title)) {}

  // `set` takes the flag's text, and returns what it should have been, or nothing if it was good.
  void Add(const std::string& name, const std::string& type, const std::string& fallback,
           const std::string& help, const std::function<std::string(const std::string&)>& set) {
    const auto apply = [name, set](const std::string& text) {
      if (const std::string wanted = set(text); !wanted.empty()) {
        throw CLI::ValidationError(
            absl::StrCat("--", name, " is ", Quoted(text), "; it must be ", wanted));
      }
    };
    app_.add_option_function<std::string>("--" + name, apply, help)
        ->envname(Variable(name))
        ->type_name(type)
        ->default_str(fallback)
        ->group(title_);
  }

  void Switch(const std::string& name, bool& value, const std::string& help) {
    app_.add_flag("--" + name, value, help)->envname(Variable(name))->group(title_);
  }

  void Path(const std::string& name, const std::string& type, std::filesystem::path& path,
            const std::string& help) {
    Add(name, type, "", help, [&path](const std::string& text) {
      path = text;
      return text.empty() ? "a path" : "";
    });
  }

  void Choice(const std::string& name, std::string& value, const std::vector<std::string>& choices,
              const std::string& help) {
    const std::string listed = absl::StrJoin(choices, "|");
    Add(name, listed, value, help, [&value, choices, listed](const std::string& text) {
      value = text;
      return std::ranges::count(choices, text) > 0 ? "" : "one of " + listed;
    });
  }

  void Address(const std::string& name, std::string& value, bool takes_unix,
               const std::string& help) {
    Add(name, "ADDRESS", value, help, [&value, takes_unix](const std::string& text) -> std::string {
      value = text;
      if (IsUnixAddress(text) ? takes_unix : ParseHostPort(text).has_value()) return "";
      return absl::StrCat("HOST:PORT, such as 127.0.0.1:50051", takes_unix ? ", or unix:PATH" : "");
    });
  }

  template <class Integer>
  void Count(const std::string& name, Integer& value, int most, const std::string& help) {
    Add(name, "N", absl::StrCat(value), help, [&value, most](const std::string& text) {
      const bool good = absl::SimpleAtoi(text, &value) && value >= 1 && value <= most;
      return good ? "" : absl::StrCat("a number from 1 to ", most);
    });
  }

  // `value` is an int64_t, or an optional one.
  template <class Bytes>
  void Size(const std::string& name, Bytes& value, int64_t least, int64_t most,
            const std::string& help) {
    const std::optional<int64_t> fallback = value;
    Add(name, "SIZE", fallback ? FormatBytes(*fallback) : "", help,
        [&value, least, most](const std::string& text) -> std::string {
          const int64_t bytes = ParseBytes(text).value_or(-1);
          value = bytes;
          if (bytes >= least && bytes <= most) return "";
          return absl::StrCat("a size from ", FormatBytes(least), " to ", FormatBytes(most),
                              ", in units such as MiB, GiB or GB");
        });
  }

  void Time(const std::string& name, rpc::Options::Duration& value, const std::string& help,
            absl::Duration least = absl::ZeroDuration()) {
    Add(name, "TIME", absl::FormatDuration(absl::FromChrono(value)), help,
        [&value, least](const std::string& text) -> std::string {
          absl::Duration time;
          const bool good =
              absl::ParseDuration(text, &time) && time >= least && time <= absl::Hours(480);
          value = absl::ToChronoNanoseconds(time);
          return good ? ""
                      : absl::StrCat("a time from ", least, " to 480h, such as 500ms, 30s or 5m");
        });
  }

 private:
  static std::string Variable(const std::string& name) {
    return "TENSIFT_" + absl::AsciiStrToUpper(absl::StrReplaceAll(name, {{"-", "_"}}));
  }

  CLI::App& app_;
  const std::string title_;
};

constexpr int64_t kMostMemory = 1024 * 1024 * kGiB;

void AddServing(Section flags, Settings& settings) {
  flags.Address("listen", settings.rpc.listen, /*takes_unix=*/true,
                "HOST:PORT or unix:PATH. Port 0 picks a free one.");
  flags.Choice("device", settings.device, {"auto", "cpu", "cuda"},
               "auto uses a GPU where one pays; cuda needs one, and prefers it.");
  flags.Count("workers", settings.engine.workers, 1024, "CPU threads that run requests.");
  flags.Count("gpu-streams", settings.engine.gpu_streams, 64,
              "Worker streams that one connection may use on each GPU.");
  flags.Time("drain-delay", settings.drain_delay,
             "How long to go on taking calls after SIGTERM. 5s unless --listen is loopback.");
  flags.Time("grace-period", settings.grace_period, "How long calls may run on after that.");
  flags.Time("max-connection-age", settings.rpc.max_connection_age,
             "When clients must reconnect, so that new replicas get traffic. 0 means never.");
}

void AddAccess(Section flags, rpc::Options& rpc) {
  flags.Path("token-file", "FILE", rpc.token_file,
             "One bearer token a line: TOKEN [read-only] [namespaces=A,B] [name=NAME]. Changes "
             "apply by themselves.");
  flags.Path("tls-cert", "FILE", rpc.tls_cert, "The server's PEM chain. Changes take effect live.");
  flags.Path("tls-key", "FILE", rpc.tls_key, "Its PEM key.");
  flags.Path("tls-client-ca", "FILE", rpc.tls_client_ca,
             "Let in only clients with a certificate from one of these PEM authorities.");
  flags.Switch("allow-anonymous", rpc.allow_anonymous,
               "Listen beyond loopback with neither tokens nor client certificates.");
}

void AddMonitoring(Section flags, Settings& settings) {
  flags.Address("admin-listen", settings.admin_listen, /*takes_unix=*/false,
                "HOST:PORT for /metrics, /livez and /readyz, over plain HTTP.");
  flags.Choice("log-format", settings.log.format, {"text", "json"}, "The form of each line.");
  flags.Choice("log-requests", settings.log.requests, {"all", "failed", "none"},
               "Which calls get a line.");
}

void AddMemory(Section flags, Settings& settings) {
  runtime::EngineOptions& engine = settings.engine;
  flags.Size("memory-limit", engine.memory_limit, kMiB, kMostMemory,
             "Host memory for requests and resident tensors together.");
  flags.Size("gpu-memory-limit", engine.gpu_memory_limit, kMiB, kMostMemory,
             "The same on each GPU, taken only as needed. Default: 90% of the card.");
  flags.Size("store-limit", engine.store_limit, 0, kMostMemory,
             "The part of --memory-limit that resident tensors may take. Default: 75%.");
  flags.Size("namespace-limit", engine.namespace_limit, kKiB, kMostMemory,
             "What the resident tensors of each namespace may take. Default: all of that part.");
  flags.Time("lease-time", engine.lease_time,
             "How long a kept value outlasts a client that has stopped renewing it.",
             absl::Seconds(1));
  flags.Path("data-dir", "DIR", engine.data_dir.path,
             "Where writes are kept. Default: a folder for --listen in ~/.local/state/tensift.");
  flags.Switch("in-memory", settings.in_memory,
               "Keep tensors in memory only, and lose them at a stop.");
  flags.Path("import-dir", "DIR", engine.import_dir,
             "Serve the .safetensors, .npz and .npy files here as file/member. Never written.");
}

void AddLimits(Section flags, Settings& settings) {
  rpc::Options& rpc = settings.rpc;
  flags.Time("max-compute-time", settings.engine.max_compute_time,
             "How long one request's steps may run, not counting its waits. 0 means for ever.");
  flags.Size("max-message-size", rpc.limits.max_message_bytes, kMaxMessageBytes, 64 * kMiB,
             "The largest message to take.");
  flags.Count("max-steps", rpc.limits.max_steps, 8192, "Steps in one request.");
  flags.Count("max-operands", rpc.limits.max_operands, 8192,
              "Inputs, and also outputs, in one request.");
  flags.Count("max-name-bytes", rpc.limits.max_name_bytes, 1024, "Bytes in a value's name.");
  flags.Count("max-connections", rpc.max_connections, 1 << 20,
              "Open connections. Lowered to fit the hard limit on open files.");
  flags.Count("max-calls-per-connection", rpc.max_calls_per_connection, 1 << 20,
              "Calls on one connection.");
  flags.Count("max-calls", rpc.max_calls, 1 << 20,
              "Calls in progress or waiting that run a program.");
  flags.Count(
      "max-watches", rpc.max_watches, 1 << 20,
      "Open watches, which are no part of those. Fewer by default under 1.5 GiB of memory.");
  flags.Size("intake-limit", rpc.intake_bytes, kMaxMessageBytes, kMostMemory,
             "Memory for requests that have been read and not yet admitted.");
  flags.Size(
      "window-size", rpc.window_bytes, 64 * kKiB, 64 * kMiB,
      "How much each call may send ahead. By default it grows with --memory-limit, to 4 MiB.");
  flags.Time("queue-timeout", rpc.queue_timeout, "How long a request may wait for memory.");
  flags.Time("stall-timeout", rpc.stall_timeout, "How long one message may take to cross.",
             absl::Milliseconds(100));
  flags.Size("min-transfer-rate", rpc.min_transfer_rate, 1, kGiB,
             "Bytes a second. A slower caller uses up --stall-timeout.");
}

// The command line stands before the variables, one of which an image sets.
void ChooseFolder(Settings& settings, absl::Span<char* const> arguments) {
  store::DataDirOptions& folder = settings.engine.data_dir;
  if (settings.in_memory && !folder.path.empty()) {
    const auto was_typed = [&](std::string_view flag) {
      return std::ranges::any_of(arguments,
                                 [flag](std::string_view word) { return word.starts_with(flag); });
    };
    if (was_typed("--data-dir") && was_typed("--in-memory")) {
      throw CLI::ExcludesError("--data-dir", "--in-memory");
    }
    if (!was_typed("--data-dir")) folder.path.clear();
  }
  const char* const variable = std::getenv("TENSIFT_DATA_DIR");
  if (folder.path.empty() && !settings.in_memory && (variable == nullptr || *variable != '\0')) {
    folder = {DefaultFolder(settings.rpc.listen), /*is_default=*/true};
  }
}

}  // namespace

std::variant<Settings, int> ParseFlags(int argc, char** argv) {
  Settings settings;
  settings.engine.workers = AvailableCores();
  settings.engine.memory_limit = SpareMemory();

  CLI::App app("Selects from, assigns into and reshapes tensors over gRPC.", "tensiftd");
  app.set_version_flag("--version", absl::StrCat("tensiftd ", Version()));
  app.footer(
      "Examples:\n"
      "  tensiftd --memory-limit 8GiB --data-dir ./tensors\n"
      "  TENSIFT_LISTEN=unix:/tmp/tensift.sock tensiftd");
  AddServing({app, "Serving"}, settings);
  AddAccess({app, "Access"}, settings.rpc);
  AddMonitoring({app, "Monitoring"}, settings);
  // It has no variable, which the server that it asks would read too.
  app.add_flag("--probe", settings.probe,
               "Start no server: exit with 0 if the one at --admin-listen is ready, else with 1.")
      ->needs("--admin-listen")
      ->group("Monitoring");
  AddMemory({app, "Memory and resident tensors"}, settings);
  AddLimits({app, "Limits"}, settings);
  try {
    app.parse(argc, argv);
    ChooseFolder(settings, absl::MakeSpan(argv, argc));
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kUsageError;
  }
  settings.engine.queue_timeout = settings.rpc.queue_timeout;
  if (app.count("--drain-delay") == 0 && !rpc::IsLocal(settings.rpc.listen)) {
    settings.drain_delay = std::chrono::seconds(5);
  }
  // Each call that waits can buffer one window outside the budget. All together get an eighth more.
  if (app.count("--window-size") == 0) {
    settings.rpc.window_bytes =
        std::clamp(settings.engine.memory_limit / 8 / settings.rpc.max_calls,
                   settings.rpc.window_bytes, 4 * kMiB);
  }
  // Watches get another eighth.
  if (app.count("--max-watches") == 0) {
    constexpr int64_t kWatchBytes = 96 * kKiB;
    settings.rpc.max_watches = static_cast<int>(std::clamp<int64_t>(
        settings.engine.memory_limit / 8 / kWatchBytes, 128, settings.rpc.max_watches));
  }
  return settings;
}

}  // namespace tensift
