#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tensift {

inline constexpr std::string_view kUnixScheme = "unix:";

// "unix:PATH"
inline bool IsUnixAddress(std::string_view text) {
  return text.starts_with(kUnixScheme) && text != kUnixScheme;
}

struct HostPort {
  std::string host;  // An IPv6 address has no brackets here.
  int port = 0;
};

// "localhost:50051", "[::1]:0".
std::optional<HostPort> ParseHostPort(std::string_view text);
std::string Format(const HostPort& address);

}  // namespace tensift
