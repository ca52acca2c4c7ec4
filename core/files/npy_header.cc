#include "core/files/npy_header.h"

#include <array>
#include <charconv>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "core/files/io.h"
#include "core/text/scanner.h"

namespace tensift {
namespace {

// A type string without its byte order, such as "f4".
std::string TypeCode(DType dtype) {
  if (dtype == DType::kBFloat16) return "V2";
  constexpr std::string_view kLetterOfKind = "buifc";
  return absl::StrCat(kLetterOfKind.substr(static_cast<int>(KindOf(dtype)), 1), Width(dtype));
}

// What np.dtype takes on 64-bit Linux besides a TypeCode and a Name.
struct NumpyAlias {
  DType dtype;
  std::string_view letters;  // A byte order may stand before one of these.
  std::string_view names;
};

constexpr auto kNumpyAliases = std::to_array<NumpyAlias>({
    {DType::kBool, "?", "bool_"},
    {DType::kInt8, "b", "byte"},
    {DType::kInt16, "h", "short"},
    {DType::kInt32, "i", "intc"},
    {DType::kInt64, "lnpq", "int int_ intp long longlong"},
    {DType::kUInt8, "B", "ubyte"},
    {DType::kUInt16, "H", "ushort"},
    {DType::kUInt32, "I", "uintc"},
    {DType::kUInt64, "LNPQ", "uint uintp ulong ulonglong"},
    {DType::kFloat16, "e", "half"},
    {DType::kFloat32, "f", "single"},
    {DType::kFloat64, "d", "double float"},
    {DType::kComplex64, "F", "csingle"},
    {DType::kComplex128, "D", "cdouble complex"},
});

std::optional<DType> ParseTypeName(std::string_view text) {
  for (const NumpyAlias& alias : kNumpyAliases) {
    for (const std::string_view name : absl::StrSplit(alias.names, ' ')) {
      if (name == text) return alias.dtype;
    }
  }
  return ParseDType(text);
}

absl::StatusOr<DType> ParseTypeCode(std::string_view code, std::optional<DType> raw_dtype) {
  if (raw_dtype && code == absl::StrCat("V", Width(*raw_dtype))) return *raw_dtype;
  if (code == TypeCode(DType::kBFloat16)) {
    return BadFile(
        "it holds raw 2-byte values (<V2), which is ambiguous: NumPy saves bfloat16 that way. If "
        "that is what they are, give tensift --dtype bfloat16, or save them as safetensors");
  }
  for (DType dtype : kAllDTypes) {
    if (code == TypeCode(dtype)) return dtype;
  }
  for (const NumpyAlias& alias : kNumpyAliases) {
    if (code.size() == 1 && absl::StrContains(alias.letters, code)) return alias.dtype;
  }
  const auto is_one_of = [&](std::string_view letters) { return code.find_first_of(letters) == 0; };
  const std::string_view contents = is_one_of("O")     ? "pickled Python objects"
                                    : is_one_of("USa") ? "text"
                                    : is_one_of("Mm")  ? "dates or durations"
                                    : is_one_of("V")   ? "raw bytes"
                                                       : "an unsupported type";
  return BadFile("it holds ", contents, " (dtype ", Quoted(code),
                 "); a tensor holds bools, integers, floats of up to 64 bits or complex numbers");
}

absl::StatusOr<std::string_view> ParseString(Scanner& scanner) {
  // Python 2 marked Unicode strings, as in u'descr'.
  const size_t prefix = scanner.rest().find_first_of("uUrR") == 0 ? 1 : 0;
  const std::string_view rest = scanner.rest().substr(prefix);
  const size_t end = rest.find_first_of("'\"") == 0 ? rest.find(rest[0], 1) : rest.npos;
  if (end == rest.npos) return scanner.Expected("a string");
  scanner.Advance(prefix + end + 1);
  return rest.substr(1, end - 1);
}

absl::Status ParseDescr(Scanner& scanner, std::optional<DType> raw_dtype, NpyHeader& header) {
  if (scanner.Consume("[")) {
    return BadFile("it holds records (a structured dtype); save each field as an array of its own");
  }
  ASSIGN_OR_RETURN(std::string_view descr, ParseString(scanner));
  if (const std::optional<DType> named = ParseTypeName(descr)) {
    header.dtype = *named;
    return absl::OkStatus();
  }
  header.big_endian = descr.starts_with('>');
  if (descr.find_first_of("<>|=") == 0) descr.remove_prefix(1);
  ASSIGN_OR_RETURN(header.dtype, ParseTypeCode(descr, raw_dtype));
  return absl::OkStatus();
}

absl::StatusOr<Shape> ParseShape(Scanner& scanner) {
  RETURN_IF_ERROR(scanner.Expect("("));
  Shape shape;
  while (!scanner.Consume(")")) {
    if (shape.size() == kMaxRank) return BadFile("its shape has more than ", kMaxRank, " axes");
    const std::string_view rest = scanner.rest();
    const auto [end, error] =
        std::from_chars(rest.data(), rest.data() + rest.size(), shape.emplace_back());
    if (error != std::errc()) return scanner.Expected("a size below 2^63");
    scanner.Advance(end - rest.data());
    scanner.Consume("L");  // Python 2 marked long integers.
    if (!scanner.rest().starts_with(')')) RETURN_IF_ERROR(scanner.Expect(","));
  }
  RETURN_IF_ERROR(CheckShape(shape));
  return shape;
}

absl::StatusOr<NpyHeader> ParseDictionary(Scanner scanner, std::optional<DType> raw_dtype) {
  NpyHeader header;
  std::set<std::string_view> missing = {"descr", "fortran_order", "shape"};
  RETURN_IF_ERROR(scanner.Expect("{"));
  while (!missing.empty()) {
    const size_t start = scanner.position();
    const absl::StatusOr<std::string_view> key = ParseString(scanner);
    if (!key.ok() || missing.erase(*key) == 0) {
      return scanner.ErrorAt(start, absl::StrCat("expected the key ", Quoted(*missing.begin())));
    }
    RETURN_IF_ERROR(scanner.Expect(":"));
    if (*key == "descr") {
      RETURN_IF_ERROR(ParseDescr(scanner, raw_dtype, header));
    } else if (*key == "shape") {
      ASSIGN_OR_RETURN(header.shape, ParseShape(scanner));
    } else {
      header.fortran_order = scanner.ConsumeWord("True");
      if (!header.fortran_order) RETURN_IF_ERROR(scanner.Expect("False"));
    }
    if (!scanner.rest().starts_with('}')) RETURN_IF_ERROR(scanner.Expect(","));
  }
  RETURN_IF_ERROR(scanner.Expect("}"));
  RETURN_IF_ERROR(scanner.ExpectEnd());
  return header;
}

}  // namespace

absl::StatusOr<NpyHeader> ParseNpyHeader(std::string_view text, std::optional<DType> raw_dtype) {
  absl::StatusOr<NpyHeader> header =
      ParseDictionary(Scanner(absl::StripTrailingAsciiWhitespace(text)), raw_dtype);
  if (header.ok() || ReasonOf(header.status()) == Reason::kBadFile) return header;
  return BadFile("its header is damaged: ", header.status().message());
}

std::string FormatNpyHeader(DType dtype, ShapeSpan shape) {
  return absl::StrCat("{'descr': '", Width(dtype) == 1 ? "|" : "<", TypeCode(dtype),
                      "', 'fortran_order': False, 'shape': ", FormatShape(shape), ", }");
}

}  // namespace tensift
