#pragma once

#include <filesystem>
#include <string_view>

namespace tensift {

// The data folder of a server at `listen` that was given none, in the user's XDG state folder.
// Empty for port 0, since the next start could not tell that it is the same server.
std::filesystem::path DefaultFolder(std::string_view listen);

}  // namespace tensift
