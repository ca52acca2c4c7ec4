#include "client/cli/loadtest/report/plot.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"

namespace tensift::loadtest {
namespace {

// The drawing, and the frame of the data inside it.
constexpr double kWidth = 520;
constexpr double kHeight = 270;
constexpr double kLeft = 66;
constexpr double kRight = kWidth - 26;
constexpr double kTop = 10;
constexpr double kBottom = kHeight - 44;
// With more points than this, each shows only under the pointer.
constexpr size_t kMostMarks = 30;

// Round numbers from zero to at least `high`.
std::vector<double> LinearTicks(double high) {
  if (high <= 0) return {0, 1};
  const double power = std::pow(10, std::floor(std::log10(high / 5)));
  double step = 0;
  for (const double factor : {1, 2, 5, 10}) {
    step = factor * power;
    if (high / step <= 6) break;
  }
  std::vector<double> ticks = {0};
  while (ticks.back() < 0.995 * high) ticks.push_back(step * ticks.size());
  return ticks;
}

// Powers of ten around the values, with their doubles and halves if `fine`.
std::vector<double> LogarithmicTicks(double low, double high, bool fine) {
  std::vector<double> ticks;
  for (int exponent = std::floor(std::log10(low));; ++exponent) {
    for (const double factor : fine ? std::vector{1.0, 2.0, 5.0} : std::vector{1.0}) {
      const double tick = factor * std::pow(10, exponent);
      if (tick <= low) ticks.clear();
      ticks.push_back(tick);
      if (tick >= high && ticks.size() > 1) return ticks;
    }
  }
}

// Places one coordinate of the points between two positions of the drawing.
class Scale {
 public:
  Scale(const Axis& axis, const std::vector<Point>& points, double Point::* coordinate, double from,
        double to)
      : logarithmic_(axis.logarithmic), from_(from), to_(to) {
    const auto [least, most] = std::ranges::minmax(points, {}, coordinate);
    const double low = least.*coordinate;
    const double high = most.*coordinate;
    ticks_ = logarithmic_ ? LogarithmicTicks(low, high, high < 100 * low) : LinearTicks(high);
  }

  const std::vector<double>& ticks() const { return ticks_; }

  double operator()(double value) const {
    const double low = ticks_.front();
    const double high = ticks_.back();
    return std::lerp(from_, to_,
                     logarithmic_ ? std::log(value / low) / std::log(high / low) : value / high);
  }

 private:
  bool logarithmic_;
  double from_;
  double to_;
  std::vector<double> ticks_;
};

std::string DrawGrid(const Plot& plot, const Scale& x, const Scale& y) {
  std::string svg;
  for (const double tick : y.ticks()) {
    absl::StrAppendFormat(&svg,
                          R"(<path class="grid" d="M%g %.1fH%g"/>)"
                          R"(<text x="%g" y="%.1f" text-anchor="end">%s</text>)",
                          kLeft, y(tick), kRight, kLeft - 8, y(tick) + 4, plot.y.format(tick));
  }
  constexpr std::string_view kCentred = R"(<text x="%.1f" y="%g" text-anchor="middle">%s</text>)";
  for (const double tick : x.ticks()) {
    absl::StrAppendFormat(&svg, R"(<path class="grid" d="M%.1f %gv5"/>)", x(tick), kBottom);
    absl::StrAppendFormat(&svg, kCentred, x(tick), kBottom + 19, plot.x.format(tick));
  }
  absl::StrAppendFormat(&svg, kCentred, (kLeft + kRight) / 2, kHeight - 5, plot.x_name);
  return svg;
}

std::string DrawSeries(const Plot& plot, const Series& series, const Scale& x, const Scale& y) {
  std::string line;
  std::string marks;
  for (const Point& point : series.points) {
    absl::StrAppendFormat(&line, "%.1f,%.1f ", x(point.x), y(point.y));
    if (series.style == "guide") continue;
    absl::StrAppendFormat(
        &marks, R"(<circle cx="%.1f" cy="%.1f" r="3"><title>%s: %s at %s</title></circle>)",
        x(point.x), y(point.y), series.name, plot.y.format(point.y), plot.x.format(point.x));
  }
  return absl::StrFormat("\n<g class=\"%s%s\"><polyline points=\"%s\"/>%s</g>", series.style,
                         series.points.size() > kMostMarks ? " dense" : "", line, marks);
}

}  // namespace

std::string Draw(const Plot& plot) {
  std::vector<Point> points;
  for (const Series& series : plot.series) {
    points.insert(points.end(), series.points.begin(), series.points.end());
  }
  if (points.empty()) return "";
  const Scale x(plot.x, points, &Point::x, kLeft, kRight);
  const Scale y(plot.y, points, &Point::y, kBottom, kTop);
  std::string legend;
  std::string svg = DrawGrid(plot, x, y);
  for (const Series& series : plot.series) {
    absl::StrAppendFormat(&legend, R"(<span class="%s">%s</span>)", series.style, series.name);
    svg += DrawSeries(plot, series, x, y);
  }
  return absl::StrFormat(R"(<figure><figcaption><h2>%s</h2>%s</figcaption>)"
                         R"(<svg viewBox="0 0 %g %g" role="img" aria-label="%s">%s</svg></figure>)"
                         "\n",
                         plot.title, plot.series.size() > 1 ? legend : "", kWidth, kHeight,
                         plot.title, svg);
}

}  // namespace tensift::loadtest
