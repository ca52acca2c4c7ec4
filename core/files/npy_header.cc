#include "core/files/npy_header.h"

#include <charconv>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "core/files/io.h"
#include "core/text/scanner.h"

namespace tensift {
namespace {

// `code` is a type string without its byte order, such as "f4".
absl::StatusOr<DType> ParseTypeCode(std::string_view code, std::optional<DType> raw_dtype) {
  if (code == "f1") return DType::kFloat8E5M2;  // ml_dtypes writes this, and NumPy cannot read it.
  if (raw_dtype && code == absl::StrCat("V", Width(*raw_dtype))) return *raw_dtype;
  for (DType dtype : kAllDTypes) {
    const NumpySpellings& numpy = RowOf(dtype).numpy;
    if (code.size() == 1 && absl::StrContains(numpy.letters, code)) return dtype;
    if (code != numpy.code) continue;
    if (IsNativeToNumpy(dtype)) return dtype;
    return BadFile("it holds raw ", Width(dtype), "-byte values (<", code,
                   "), which is ambiguous: NumPy saves ", dtype,
                   " that way. If that is what they are, give tensift --dtype ", dtype,
                   ", or save them as safetensors");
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
  if (const std::optional<DType> named = DTypeNamed(descr)) {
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
  return absl::StrCat("{'descr': '", Width(dtype) == 1 ? "|" : "<", RowOf(dtype).numpy.code,
                      "', 'fortran_order': False, 'shape': ", FormatShape(shape), ", }");
}

}  // namespace tensift
