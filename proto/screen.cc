#include "proto/screen.h"

#include <algorithm>

#include "core/base/error.h"
#include "google/protobuf/io/coded_stream.h"

namespace tensift::proto {
namespace {

using ::google::protobuf::Descriptor;
using ::google::protobuf::FieldDescriptor;
using ::google::protobuf::io::CodedInputStream;

// More than a step or an input has, on average, in a real program.
constexpr int64_t kFieldsPerItem = 16;
// However low the limits are, a message may list a thousand ids of kept values.
constexpr int64_t kLeastFields = 2048;
// What the parser allocates for a field and for a list entry, with room for a list to double.
constexpr int64_t kParsedFieldBytes = 128;
constexpr int64_t kParsedEntryBytes = 16;

// How a value is laid out. A field's tag is its number times 8, plus one of these.
enum class WireType { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

WireType WireTypeOf(const FieldDescriptor& field) {
  switch (field.type()) {
    case FieldDescriptor::TYPE_DOUBLE:
    case FieldDescriptor::TYPE_FIXED64:
    case FieldDescriptor::TYPE_SFIXED64:
      return WireType::kFixed64;
    case FieldDescriptor::TYPE_FLOAT:
    case FieldDescriptor::TYPE_FIXED32:
    case FieldDescriptor::TYPE_SFIXED32:
      return WireType::kFixed32;
    case FieldDescriptor::TYPE_STRING:
    case FieldDescriptor::TYPE_BYTES:
    case FieldDescriptor::TYPE_MESSAGE:
      return WireType::kDelimited;
    default:  // Integers, bools and enums; proto3 has no groups.
      return WireType::kVarint;
  }
}

int FixedBytes(WireType type) { return type == WireType::kFixed64 ? 8 : 4; }

class Screener {
 public:
  Screener(google::protobuf::io::ZeroCopyInputStream& bytes, const Limits& limits)
      : in_(&bytes),
        max_fields_(
            std::max(kFieldsPerItem * (limits.max_steps + limits.max_operands), kLeastFields)),
        max_entries_(limits.max_list_elements) {}

  int64_t parsed_bytes() const {
    return fields_ * kParsedFieldBytes + (entries_ + axes_) * kParsedEntryBytes;
  }

  // No message type holds itself, so the types bound the depth.
  absl::Status Message(const Descriptor& type) {
    while (const uint32_t tag = in_.ReadTag()) {
      const int number = static_cast<int>(tag / 8);
      if (number == 0) return Malformed(type.full_name());
      const FieldDescriptor* field = type.FindFieldByNumber(number);
      if (field == nullptr) {
        return Error(Reason::kInvalidProgram, type.full_name(), " has no field ", number,
                     " on this server, which may be older than the client");
      }
      RETURN_IF_ERROR(Field(*field, static_cast<WireType>(tag % 8)));
      RETURN_IF_ERROR(CheckCounts());
    }
    return in_.ConsumedEntireMessage() ? absl::OkStatus() : Malformed(type.full_name());
  }

 private:
  static absl::Status Malformed(std::string_view name) {
    return Error(Reason::kInvalidProgram, "the request is not valid protobuf, at ", name);
  }

  absl::Status Field(const FieldDescriptor& field, WireType wire_type) {
    const bool packed = field.is_packable() && wire_type == WireType::kDelimited;
    // The parser would keep a field of the wrong wire type as an unknown one.
    if (!packed && wire_type != WireTypeOf(field)) {
      return Malformed(field.full_name());
    }
    ++(field.is_packable() && !packed ? Entries(field) : fields_);
    if (!packed && field.message_type() == nullptr) {
      return SkipValue(wire_type) ? absl::OkStatus() : Malformed(field.full_name());
    }

    int length = 0;
    if (!in_.ReadVarintSizeAsInt(&length)) return Malformed(field.full_name());
    const auto outer = in_.PushLimit(length);
    // A length that passes the end of the enclosing message is cut to fit.
    if (in_.BytesUntilLimit() != length) return Malformed(field.full_name());
    if (!packed) RETURN_IF_ERROR(Message(*field.message_type()));
    if ((packed && !SkipPacked(field)) || in_.BytesUntilLimit() != 0)
      return Malformed(field.full_name());
    in_.PopLimit(outer);
    return absl::OkStatus();
  }

  // False if the value is cut off.
  bool SkipValue(WireType type) {
    if (uint64_t ignored = 0; type == WireType::kVarint) return in_.ReadVarint64(&ignored);
    if (type != WireType::kDelimited) return in_.Skip(FixedBytes(type));
    int length = 0;
    return in_.ReadVarintSizeAsInt(&length) && in_.Skip(length);
  }

  // False if the last entry is cut off.
  bool SkipPacked(const FieldDescriptor& field) {
    int64_t& entries = Entries(field);
    if (const WireType type = WireTypeOf(field); type != WireType::kVarint) {
      const int bytes = in_.BytesUntilLimit();
      entries += bytes / FixedBytes(type);
      return bytes % FixedBytes(type) == 0 && in_.Skip(bytes);
    }
    for (uint64_t ignored = 0; in_.BytesUntilLimit() > 0; ++entries) {
      if (!in_.ReadVarint64(&ignored)) return false;
    }
    return true;
  }

  // Shapes and lists of axes are the repeated int64 fields; every other list holds elements.
  int64_t& Entries(const FieldDescriptor& field) {
    return field.type() == FieldDescriptor::TYPE_INT64 ? axes_ : entries_;
  }

  absl::Status CheckCounts() const {
    if (entries_ > max_entries_) {
      return Error(Reason::kLimitExceeded, "the request's lists have more than ", max_entries_,
                   " entries; send the elements as bytes in `data`");
    }
    if (fields_ + axes_ > max_fields_) {
      return Error(Reason::kLimitExceeded, "the request has more than ", max_fields_,
                   " fields and axes");
    }
    return absl::OkStatus();
  }

  CodedInputStream in_;
  const int64_t max_fields_;
  const int64_t max_entries_;
  int64_t fields_ = 0;
  int64_t axes_ = 0;
  int64_t entries_ = 0;
};

}  // namespace

absl::StatusOr<int64_t> Screen(google::protobuf::io::ZeroCopyInputStream& bytes,
                               const Descriptor& type, const Limits& limits) {
  Screener screener(bytes, limits);
  RETURN_IF_ERROR(screener.Message(type));
  return screener.parsed_bytes();
}

}  // namespace tensift::proto
