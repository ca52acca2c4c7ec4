#include "server/rpc/tokens.h"

#include <openssl/crypto.h>
#include <openssl/sha.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <utility>

#include "absl/hash/hash.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/base/error.h"

namespace tensift::rpc {
namespace {

constexpr size_t kLeastTokenBytes = 16;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

// The alphabet of RFC 6750.
bool IsTokenCharacter(char c) { return absl::ascii_isalnum(c) || absl::StrContains("-._~+/=", c); }

absl::Status ReadWord(std::string_view word, Identity& identity) {
  Grant& grant = identity.grant;
  if (absl::ConsumePrefix(&word, "name=")) {
    identity.name = word;
    if (store::CheckNamespace(word).ok()) return absl::OkStatus();
    return Error(Reason::kBadFile,
                 "name= takes 1 to 64 letters, digits, dots, hyphens and underscores");
  }
  if (word == "read-only") {
    grant.read_only = true;
    return absl::OkStatus();
  }
  if (!absl::ConsumePrefix(&word, "namespaces=")) {
    return Error(Reason::kBadFile,
                 "only read-only, namespaces=A,B (with no spaces), name=NAME and a # comment may "
                 "follow the token");
  }
  for (const std::string_view name_space : absl::StrSplit(word, ',')) {
    if (!store::CheckNamespace(name_space).ok()) {
      return Error(Reason::kBadFile,
                   "namespaces= takes names of letters, digits, dots, hyphens and "
                   "underscores, with commas and no spaces between them");
    }
    grant.name_spaces.emplace(name_space);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Grant::Check(const std::string& name_space, store::Access access) const {
  if (!name_spaces.empty() && !name_spaces.contains(name_space)) {
    return Error(Reason::kPermissionDenied, "this token may not use the namespace ",
                 Quoted(name_space), "; choose one of its own, such as ",
                 Quoted(*name_spaces.begin()));
  }
  if (read_only && access == store::Access::kWrite) {
    return Error(Reason::kPermissionDenied, "this token is read-only");
  }
  return absl::OkStatus();
}

absl::StatusOr<Tokens> Tokens::Read(const std::filesystem::path& file) {
  const std::string where = absl::StrCat("--token-file ", Quoted(file.native()));
  std::ifstream lines(file);
  Tokens tokens;
  std::string text;
  for (int line = 1; std::getline(lines, text); ++line) {
    RETURN_IF_ERROR(Within(absl::StrCat(where, ", line ", line), tokens.Add(text, line)));
  }
  if (!lines.eof()) return Error(Reason::kBadFile, where, ": ", std::strerror(errno));
  return tokens;
}

absl::StatusOr<Identity> Tokens::Authenticate(std::string_view header) const {
  constexpr std::string_view kScheme = "Bearer ";
  if (!absl::StartsWithIgnoreCase(header, kScheme)) {
    return Error(Reason::kUnauthenticated,
                 "this server needs a token, in the header \"authorization: Bearer TOKEN\"");
  }
  const Digest digest = DigestOf(absl::StripAsciiWhitespace(header.substr(kScheme.size())));
  const Entry* match = nullptr;
  for (const Entry& entry : entries_) {
    if (CRYPTO_memcmp(entry.digest.data(), digest.data(), digest.size()) == 0) match = &entry;
  }
  if (match == nullptr)
    return Error(Reason::kUnauthenticated, "the token is not one of this server's");
  return match->identity;
}

// Digests have one length, so comparing them does not show a token's.
Tokens::Digest Tokens::DigestOf(std::string_view token) {
  Digest digest;
  SHA256(reinterpret_cast<const unsigned char*>(token.data()), token.size(), digest.data());
  return digest;
}

absl::Status Tokens::Add(std::string_view text, int line) {
  text = absl::StripAsciiWhitespace(absl::StripPrefix(text, kByteOrderMark));
  if (absl::StrContains(text, '\r') || absl::StrContains(text, '\0')) {
    return Error(Reason::kBadFile, "save the file as UTF-8, with LF or CRLF line ends");
  }
  std::vector<std::string_view> words =
      absl::StrSplit(text, absl::ByAnyChar(" \t"), absl::SkipEmpty());
  const auto starts_comment = [](std::string_view word) { return word.starts_with('#'); };
  words.erase(std::ranges::find_if(words, starts_comment), words.end());
  if (words.empty()) return absl::OkStatus();

  const std::string_view token = words[0];
  if (!std::ranges::all_of(token, IsTokenCharacter)) {
    return Error(Reason::kBadFile, "a token holds only ASCII letters, digits and -._~+/=");
  }
  // A heading or a stray word would otherwise become a token that anyone could guess.
  if (token.size() < kLeastTokenBytes || token.starts_with("namespaces=") ||
      token.starts_with("name=")) {
    return Error(Reason::kBadFile, "the line must start with a token of at least ",
                 kLeastTokenBytes, " characters");
  }
  const Digest digest = DigestOf(token);
  Entry entry{digest, {absl::StrCat("token ", line), absl::HashOf(digest)}, line};
  for (const std::string_view word : absl::MakeSpan(words).subspan(1)) {
    RETURN_IF_ERROR(ReadWord(word, entry.identity));
  }
  if (const auto twin = std::ranges::find(entries_, entry.digest, &Entry::digest);
      twin != entries_.end()) {
    return Error(Reason::kBadFile, "line ", twin->line, " has the same token");
  }
  entries_.push_back(std::move(entry));
  return absl::OkStatus();
}

}  // namespace tensift::rpc
