// Line plots as SVG. The page's style sheet gives them their colours.
#pragma once

#include <string>
#include <vector>

namespace tensift::loadtest {

struct Axis {
  std::string (*format)(double);
  // A logarithmic axis needs values above zero. A linear one starts at zero.
  bool logarithmic = false;
};

struct Point {
  double x = 0;
  double y = 0;
};

struct Series {
  std::string name;
  std::string style;  // A class of the style sheet. A "guide" has no marks on its points.
  std::vector<Point> points;
};

// No text here is escaped, so none may come from outside the program.
struct Plot {
  std::string title;
  std::string x_name;
  Axis x;
  Axis y;
  std::vector<Series> series;
};

// A <figure> with a caption and a legend, or nothing if there are no points.
std::string Draw(const Plot& plot);

}  // namespace tensift::loadtest
