#include "core/language/residents.h"

#include <algorithm>
#include <utility>

#include "core/base/error.h"
#include "core/language/conversion.h"
#include "core/program/numpy.h"

namespace tensift::language {

ArrayPtr Residents::Find(std::string_view name) {
  if (const auto found = entries_.find(name); found != entries_.end()) return found->second.array;
  const std::string own(name);
  const Expr stored = own.size() <= kMaxNameBytes
                          ? Load(own)
                          : Expr(Error(Reason::kInvalidName, "the name ", Quoted(own), " has over ",
                                       kMaxNameBytes, " bytes"));
  ArrayPtr array = std::make_shared<Array>(Array{stored, true, own});
  entries_.emplace(own, Entry{stored, array});
  return array;
}

absl::Status Residents::Change(Array& array, Expr value, TextPlace place) {
  if (const auto* mistake = value.get_if<absl::Status>()) return *mistake;
  array.value = std::move(value);
  if (!array.resident) return absl::OkStatus();
  if (!text_.writes) {
    return Error(Reason::kInvalidProgram, "this writes the resident tensor ",
                 Quoted(*array.resident), ", and the request does not set writes");
  }
  Entry& entry = entries_.at(*array.resident);
  entry.written = place;
  entry.rows.reset();
  return absl::OkStatus();
}

absl::Status Residents::Replace(std::string_view name, Expr value, TextPlace place) {
  const ArrayPtr old = Find(name);
  ArrayPtr& array = entries_.find(name)->second.array = std::make_shared<Array>(*old);
  old->resident.reset();
  return Change(*array, std::move(value), place);
}

absl::Status Residents::Append(Array& resident, const Object& rows, TextPlace place) {
  Entry& entry = entries_.at(*resident.resident);
  const Expr old = resident.value;
  // While it has only gained rows, its dtype is that of the stored tensor.
  const Expr like = entry.rows ? entry.stored : old;
  const Expr added = ToValueFor(like, rows);
  const Expr cast = CastLike(added, like);
  std::optional<Expr> gained;
  if (!entry.written.is_known()) gained = added;
  if (entry.rows) gained = np::concatenate(np::Sequence{CastLike(*entry.rows, like), cast});
  // The whole is computed only if a later statement uses it.
  RETURN_IF_ERROR(Change(resident, np::concatenate(np::Sequence{old, cast}), place));
  entry.rows = std::move(gained);
  return absl::OkStatus();
}

bool Residents::any_is_written() const {
  return std::ranges::any_of(entries_, [](auto& entry) { return entry.second.written.is_known(); });
}

absl::Status Residents::Write(ProgramBuilder& builder) const {
  for (const auto& [name, version] : text_.if_versions) {
    const auto found = entries_.find(name);
    if (found != entries_.end() && found->second.written.is_known()) continue;
    return Error(Reason::kInvalidProgram, "if_versions names ", Quoted(name),
                 ", which the text does not write");
  }
  for (const auto& [name, entry] : entries_) {
    if (!entry.written.is_known()) continue;
    std::optional<int64_t> if_version;
    if (text_.if_versions.contains(name)) if_version = text_.if_versions.at(name);
    builder.SetPlace(entry.written);
    if (entry.rows) {
      builder.Append(name, *entry.rows, if_version);
    } else {
      builder.Store(name, entry.array->value, {.if_version = if_version});
    }
  }
  return absl::OkStatus();
}

}  // namespace tensift::language
