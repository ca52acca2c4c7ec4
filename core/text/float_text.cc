#include "core/text/float_text.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>

#include "absl/strings/str_cat.h"
#include "core/tensor/cast.h"

namespace tensift {
namespace {

using Notation = std::chars_format;

constexpr size_t kPrecision = 8;
constexpr double kSmallestFixed = 1e-4;

// `format` is what std::to_chars takes after the value.
template <class Float, class... Format>
std::string Chars(Float value, Format... format) {
  std::array<char, 48> text;
  return {text.data(), std::to_chars(text.begin(), text.end(), value, format...).ptr};
}

double Parse(std::string_view text) {
  double value = 0;
  std::from_chars(text.begin(), text.end(), value);
  return value;
}

double RoundTo(DType dtype, double value) {
  return VisitDType(dtype, [&]<class T>(T) { return Convert<double>(Convert<T>(value)); });
}

// The shortest decimal that rounds to the finite `value` in `dtype`. As a double it prints as
// those same digits.
double Shortest(double value, DType dtype) {
  if (dtype == DType::kFloat64 || value == 0) return value;
  if (dtype == DType::kFloat32)
    return Parse(Chars(static_cast<float>(value), Notation::scientific));
  // Above a power of two the floats are twice as far apart, so a decimal there may round to it
  // though a nearer one below does not. The second aim is the middle of that lopsided interval.
  const double middle = value + std::ldexp(value, -RowOf(dtype).floats.fraction_bits - 3);
  for (int precision = 0;; ++precision) {
    for (double aim : {value, middle}) {
      const double decimal = Parse(Chars(aim, Notation::scientific, precision));
      if (RoundTo(dtype, decimal) == value) return decimal;
    }
  }
}

// From here up, a float of `dtype` is written with an exponent.
double FixedLimit(DType dtype, double for_float64) {
  if (dtype == DType::kFloat64) return for_float64;
  const double sure_digits = std::floor(RowOf(dtype).floats.fraction_bits * std::log10(2));
  return std::pow(10, sure_digits);
}

Notation ChooseNotation(absl::Span<const double> values, DType dtype) {
  double least = std::numeric_limits<double>::infinity();
  double most = 0;
  for (double value : values) {
    if (!std::isfinite(value) || value == 0) continue;
    least = std::min(least, std::abs(value));
    most = std::max(most, std::abs(value));
  }
  const bool wide = most >= FixedLimit(dtype, 1e8) || least < RoundTo(dtype, kSmallestFixed) ||
                    RoundTo(dtype, most / least) > 1000;
  return wide ? Notation::scientific : Notation::fixed;
}

// "-1.25e+03" is {"-1", "25", "+03"}.
struct Digits {
  explicit Digits(std::string_view text) {
    const size_t e = std::min(text.find('e'), text.size());
    const size_t point = std::min(text.find('.'), e);
    whole = text.substr(0, point);
    if (point < e) fraction = text.substr(point + 1, e - point - 1);
    if (e < text.size()) exponent = text.substr(e + 1);
  }

  std::string whole;
  std::string fraction;
  std::string exponent;
};

Digits FewestDigits(double value, DType dtype, Notation notation) {
  Digits digits(Chars(Shortest(value, dtype), notation));
  if (digits.fraction.size() <= kPrecision) return digits;
  digits = Digits(Chars(value, notation, kPrecision));
  digits.fraction.erase(digits.fraction.find_last_not_of('0') + 1);
  return digits;
}

std::string NonFinite(double value) { return std::isnan(value) ? "nan" : Chars(value); }

std::string Signed(std::string text, bool plus) {
  if (plus && !text.starts_with('-')) text.insert(0, "+");
  return text;
}

}  // namespace

std::string FormatFloat(double value, DType dtype) {
  if (!std::isfinite(value)) return NonFinite(value);
  const double size = std::abs(value);
  const bool fixed = size == 0 || (size >= kSmallestFixed && size < FixedLimit(dtype, 1e16));
  return Chars(Shortest(value, dtype), fixed ? Notation::fixed : Notation::scientific);
}

std::vector<std::string> FormatFloats(absl::Span<const double> values, DType dtype, bool plus) {
  const Notation notation = ChooseNotation(values, dtype);
  size_t fraction_width = 0;
  size_t exponent_width = 0;
  for (double value : values) {
    if (!std::isfinite(value)) continue;
    const Digits digits = FewestDigits(value, dtype, notation);
    fraction_width = std::max(fraction_width, digits.fraction.size());
    exponent_width = std::max(exponent_width, digits.exponent.size());
  }

  const auto spell = [&](double value) {
    if (!std::isfinite(value)) return NonFinite(value);
    Digits digits = FewestDigits(value, dtype, notation);
    if (notation == Notation::fixed) {
      digits.fraction.resize(fraction_width, ' ');
      return absl::StrCat(digits.whole, ".", digits.fraction);
    }
    // A short mantissa is lengthened with the value's own digits, not with zeros.
    if (digits.fraction.size() < fraction_width) {
      digits = Digits(Chars(value, notation, fraction_width));
    }
    while (digits.exponent.size() < exponent_width) digits.exponent.insert(1, "0");
    return absl::StrCat(digits.whole, ".", digits.fraction, "e", digits.exponent);
  };
  std::vector<std::string> words;
  for (double value : values) words.push_back(Signed(spell(value), plus));

  AlignRight(words);
  return words;
}

void AlignRight(std::vector<std::string>& words) {
  size_t width = 0;
  for (const std::string& word : words) width = std::max(width, word.size());
  for (std::string& word : words) word.insert(0, width - word.size(), ' ');
}

}  // namespace tensift
