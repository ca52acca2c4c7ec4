#include "server/default_folder.h"

#include <cstdlib>
#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "core/text/address.h"
#include "server/store/disk/folder.h"

namespace tensift {
namespace {

namespace fs = std::filesystem;

fs::path Variable(const char* name) { return absl::NullSafeStringView(std::getenv(name)); }

// The XDG specification says to pass over a relative path.
fs::path StateHome() {
  const fs::path given = Variable("XDG_STATE_HOME");
  return given.is_absolute() ? given : "/" / Variable("HOME") / ".local/state";
}

}  // namespace

fs::path DefaultFolder(std::string_view listen) {
  if (!IsUnixAddress(listen)) {
    const int port = ParseHostPort(listen)->port;
    return port == 0 ? fs::path() : StateHome() / "tensift" / absl::StrCat("port-", port);
  }
  std::error_code unreachable;  // Listening will say so.
  const fs::path socket =
      fs::weakly_canonical(fs::absolute(listen.substr(kUnixScheme.size())), unreachable);
  return StateHome() / "tensift" /
         absl::StrCat("socket-", store::Slug(socket.filename().native()), "-",
                      store::HashOf(socket.native()));
}

}  // namespace tensift
