#include "core/files/safetensors_header.h"

#include <optional>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "core/files/io.h"
#include "nlohmann/json.hpp"

namespace tensift {
namespace {

using Json = nlohmann::json;

// Takes the parser's events. A tree of a hostile header would be dozens of times its size.
class HeaderBuilder final : public Json::json_sax_t {
 public:
  absl::StatusOr<SafetensorsHeader> Build(std::string_view text) && {
    if (Json::sax_parse(text, this)) return std::move(header_);
    return BadFile("its header is damaged: ", mistake_);
  }

  bool start_object(size_t) override {
    if (depth_ == kInFile) fields_ = {};
    return depth_ < kInMember ? Enter() : Unexpected() && Enter();
  }

  bool end_object() override { return --depth_ != kInFile || in_metadata() || AddEntry(); }

  bool start_array(size_t) override {
    if (depth_ != kInMember || list() == nullptr) return Unexpected() && Enter();
    list()->emplace();
    return Enter();
  }

  bool end_array() override {
    --depth_;
    return true;
  }

  bool key(std::string& text) override {
    if (depth_ == kInFile) member_ = text;
    if (depth_ == kInMember) field_ = text;
    return true;
  }

  bool string(std::string& text) override {
    if (depth_ == kInMember && in_metadata()) {
      header_.metadata[field_] = text;
    } else if (depth_ == kInMember && field_ == "dtype") {
      fields_.dtype = text;
    } else {
      return Unexpected();
    }
    return true;
  }

  bool number_unsigned(uint64_t number) override {
    if (depth_ != kInList || list() == nullptr || !std::in_range<int64_t>(number)) {
      return Unexpected();
    }
    Shape& numbers = **list();
    // One more may be the axis that pairs the halves of a complex128.
    if (numbers.size() > kMaxRank) return Refuse(absl::StrCat("has too long a ", Quoted(field_)));
    numbers.push_back(static_cast<int64_t>(number));
    return true;
  }

  bool null() override { return (depth_ == kInFile && in_metadata()) || Unexpected(); }
  bool boolean(bool) override { return Unexpected(); }
  bool number_integer(int64_t) override { return Unexpected(); }
  bool number_float(double, const std::string&) override { return Unexpected(); }
  bool binary(Json::binary_t&) override { return Unexpected(); }

  bool parse_error(size_t position, const std::string&, const Json::exception&) override {
    mistake_ = absl::StrCat("it stops being JSON at byte ", position);
    return false;
  }

 private:
  static constexpr int kInFile = 1;
  static constexpr int kInMember = 2;
  static constexpr int kInList = 3;

  struct Fields {
    std::optional<std::string> dtype;
    std::optional<Shape> shape;
    std::optional<Shape> offsets;
  };

  bool in_metadata() const { return member_ == kMetadataKey; }

  // Where the current field goes, if it is a list of numbers.
  std::optional<Shape>* list() {
    if (in_metadata()) return nullptr;
    return field_ == "shape"          ? &fields_.shape
           : field_ == "data_offsets" ? &fields_.offsets
                                      : nullptr;
  }

  bool Enter() {
    ++depth_;
    return true;
  }

  // Lets a value pass only inside a tensor's unknown field, as the reference reader does.
  bool Unexpected() {
    if (depth_ < kInMember) return Refuse("is not an object");
    if (!in_metadata() && field_ != "dtype" && list() == nullptr) return true;
    return Refuse(absl::StrCat("has an invalid ", Quoted(field_)));
  }

  bool Refuse(std::string_view mistake) {
    mistake_ = absl::StrCat(Quoted(member_), " ", mistake);
    return false;
  }

  bool AddEntry() {
    auto& [dtype, shape, offsets] = fields_;
    if (!dtype || !shape || !offsets) return Refuse("needs a dtype, a shape and data_offsets");
    if (offsets->size() != 2 || offsets->front() > offsets->back()) {
      return Refuse(absl::StrCat("has the data_offsets ", FormatShape(*offsets)));
    }
    header_.entries.push_back({member_, *dtype, *shape, offsets->front(), offsets->back()});
    return true;
  }

  SafetensorsHeader header_;
  std::string mistake_;
  int64_t depth_ = 0;  // Open objects and arrays.
  std::string member_;
  std::string field_;
  Fields fields_;
};

absl::StatusOr<std::string> JsonString(const std::string& text) {
  try {
    return Json(text).dump();
  } catch (const Json::type_error&) {
    return BadFile("\"", absl::CHexEscape(text), "\" is not UTF-8");
  }
}

}  // namespace

absl::StatusOr<SafetensorsHeader> ParseSafetensorsHeader(std::string_view text) {
  return HeaderBuilder().Build(text);
}

absl::StatusOr<std::string> FormatSafetensorsHeader(const SafetensorsHeader& header) {
  std::vector<std::string> pairs;
  for (const auto& [key, value] : header.metadata) {
    ASSIGN_OR_RETURN(const std::string json_key, JsonString(key));
    ASSIGN_OR_RETURN(const std::string json_value, JsonString(value));
    pairs.push_back(absl::StrCat(json_key, ":", json_value));
  }
  std::vector<std::string> members;
  if (!pairs.empty()) {
    members.push_back(absl::StrCat("\"", kMetadataKey, "\":{", absl::StrJoin(pairs, ","), "}"));
  }
  for (const SafetensorsHeader::Entry& entry : header.entries) {
    if (entry.name == kMetadataKey) return BadFile("the format reserves the name ", kMetadataKey);
    ASSIGN_OR_RETURN(const std::string name, JsonString(entry.name));
    ASSIGN_OR_RETURN(const std::string dtype, JsonString(entry.dtype));
    members.push_back(absl::StrCat(name, R"(:{"dtype":)", dtype, R"(,"shape":[)",
                                   absl::StrJoin(entry.shape, ","), R"(],"data_offsets":[)",
                                   entry.begin, ",", entry.end, "]}"));
  }
  return absl::StrCat("{", absl::StrJoin(members, ","), "}");
}

}  // namespace tensift
