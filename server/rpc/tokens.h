// Bearer tokens, and what each allows. A file holds one a line, with optional words after it:
//
//   hV3x9Qk2mT7bW4cN   # Everything.
//   Zp81mLweR5yJ0dXs read-only namespaces=lab,shared name=dashboard
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "server/store/locks.h"

namespace tensift::rpc {

struct Grant {
  friend bool operator==(const Grant&, const Grant&) = default;

  // Whether the holder may do that to resident tensors. Any holder may compute on what it sends.
  absl::Status Check(const std::string& name_space, store::Access access) const;

  bool read_only = false;
  std::set<std::string> name_spaces;  // Empty means all.
};

// Who has called. With neither tokens nor certificates, a caller has no name and every right.
struct Identity {
  bool is_named() const { return !name.empty(); }

  std::string name;
  uint64_t number = 0;  // The same for all its calls, and for no other's.
  Grant grant;
};

class Tokens {
 public:
  // An error names the line, and repeats nothing from it, since that could be a token.
  static absl::StatusOr<Tokens> Read(const std::filesystem::path& file);

  // Takes the value of an `authorization` header. The time taken says nothing about any token.
  absl::StatusOr<Identity> Authenticate(std::string_view header) const;

  bool empty() const { return entries_.empty(); }

 private:
  using Digest = std::array<unsigned char, 32>;

  struct Entry {
    Digest digest;
    Identity identity;
    int line;
  };

  static Digest DigestOf(std::string_view token);
  absl::Status Add(std::string_view text, int line);

  std::vector<Entry> entries_;
};

}  // namespace tensift::rpc
