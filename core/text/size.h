#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace tensift {

// "4096", "256MiB", "1.5 GiB", "2GB". In any case, and with or without the B, so Kubernetes' "4Gi"
// and "4G" mean what they mean there: units with an i are powers of 1024, and the rest of 1000.
std::optional<int64_t> ParseBytes(std::string_view text);

}  // namespace tensift
