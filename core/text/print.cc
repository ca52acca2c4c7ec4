#include "core/text/print.h"

#include <cmath>
#include <complex>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "core/tensor/scalar.h"
#include "core/text/float_text.h"

namespace tensift {
namespace {

// NumPy's default print options.
constexpr int64_t kThreshold = 1000;
constexpr int64_t kEdgeItems = 3;
constexpr int kLineWidth = 75;

using Words = std::vector<std::string>;

// Stands among an axis's coordinates for those that are left out.
constexpr int64_t kGap = -1;

std::vector<int64_t> ShownCoordinates(const Tensor& tensor, int axis) {
  const int64_t size = tensor.shape[axis];
  const bool cut = tensor.size() > kThreshold && size > 2 * kEdgeItems;
  std::vector<int64_t> shown;
  for (int64_t i = 0; i < size; ++i) {
    if (cut && i == kEdgeItems) {
      shown.push_back(kGap);
      i = size - kEdgeItems;
    }
    shown.push_back(i);
  }
  return shown;
}

// Appends the shown elements of the `block`-th sub-tensor that starts at `axis`.
void CollectShown(const Tensor& tensor, int axis, int64_t block, std::vector<Scalar>& shown) {
  if (axis == tensor.rank()) return shown.push_back(ElementAt(tensor, block));
  for (int64_t i : ShownCoordinates(tensor, axis)) {
    if (i != kGap) CollectShown(tensor, axis + 1, block * tensor.shape[axis] + i, shown);
  }
}

// As str() of a NumPy scalar.
std::string FormatAlone(const Scalar& element, DType dtype) {
  if (const auto* real = std::get_if<double>(&element)) {
    if (!IsNativeToNumpy(dtype)) return absl::StrCat(*real);  // ml_dtypes prints six digits.
    const std::string text = FormatFloat(*real, dtype);
    return text.find_first_not_of("-0123456789") == std::string::npos ? text + ".0" : text;
  }
  if (const auto* z = std::get_if<std::complex<double>>(&element)) {
    std::string imaginary = FormatFloat(z->imag(), PartDType(dtype)) + "j";
    if (z->real() == 0 && !std::signbit(z->real())) return imaginary;
    return absl::StrCat("(", FormatFloat(z->real(), PartDType(dtype)),
                        imaginary.starts_with('-') ? "" : "+", imaginary, ")");
  }
  return FormatScalar(element);
}

Words FormatComplex(const std::vector<Scalar>& elements, DType dtype) {
  std::vector<double> real;
  std::vector<double> imaginary;
  for (const Scalar& element : elements) {
    real.push_back(std::get<std::complex<double>>(element).real());
    imaginary.push_back(std::get<std::complex<double>>(element).imag());
  }
  Words words = FormatFloats(real, PartDType(dtype), /*plus=*/false);
  auto word = words.begin();
  for (std::string& tail : FormatFloats(imaginary, PartDType(dtype), /*plus=*/true)) {
    *word++ += tail.insert(tail.find_last_not_of(' ') + 1, "j");
  }
  return words;
}

Words FormatTogether(const std::vector<Scalar>& elements, DType dtype) {
  if (KindOf(dtype) == Kind::kComplex) return FormatComplex(elements, dtype);
  if (KindOf(dtype) == Kind::kFloat && IsNativeToNumpy(dtype)) {
    std::vector<double> values;
    values.reserve(elements.size());
    for (const Scalar& element : elements) values.push_back(std::get<double>(element));
    return FormatFloats(values, dtype, /*plus=*/false);
  }
  Words words;
  for (const Scalar& element : elements) {
    words.push_back(element == Scalar(true) ? " True" : FormatAlone(element, dtype));
  }
  if (IsInteger(dtype)) AlignRight(words);
  return words;
}

// The inside of an innermost pair of brackets, wrapped to leave room for every closing one.
void AppendRow(const Tensor& tensor, Words::const_iterator& next, std::string& out) {
  const int rank = tensor.rank();
  std::string line;
  for (int64_t i : ShownCoordinates(tensor, rank - 1)) {
    const std::string_view word = i == kGap ? std::string_view("...") : *next++;
    if (!line.empty() && rank + std::ssize(line) + 1 + std::ssize(word) > kLineWidth - rank) {
      absl::StrAppend(&out, absl::StripTrailingAsciiWhitespace(line), "\n", std::string(rank, ' '));
      line.clear();
    }
    absl::StrAppend(&line, line.empty() ? "" : " ", word);
  }
  out += line;
}

void AppendBlock(const Tensor& tensor, int axis, Words::const_iterator& next, std::string& out) {
  out += '[';
  if (axis == tensor.rank() - 1) {
    AppendRow(tensor, next, out);
  } else {
    for (int64_t i : ShownCoordinates(tensor, axis)) {
      if (i != 0) out.append(tensor.rank() - axis - 1, '\n').append(axis + 1, ' ');
      if (i == kGap) {
        out += "...";
      } else {
        AppendBlock(tensor, axis + 1, next, out);
      }
    }
  }
  out += ']';
}

}  // namespace

std::string FormatTensor(const Tensor& tensor) {
  if (tensor.size() == 0) return "[]";
  if (tensor.rank() == 0) return FormatAlone(ElementAt(tensor, 0), tensor.dtype);
  std::vector<Scalar> shown;
  CollectShown(tensor, 0, 0, shown);
  const Words words = FormatTogether(shown, tensor.dtype);
  auto next = words.begin();
  std::string text;
  AppendBlock(tensor, 0, next, text);
  return text;
}

}  // namespace tensift
