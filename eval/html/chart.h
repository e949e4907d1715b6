#pragma once

#include <optional>
#include <string>
#include <vector>

namespace rectool {

class Element;

struct Chart {
  struct Point {
    double x;
    double y;
  };

  struct Series {
    enum class Stroke { kSolid, kFaint, kDashed, kNone };

    std::string name;
    std::vector<Point> points;
    size_t colour = 0;  // of three
    Stroke stroke = Stroke::kSolid;
  };

  struct Axis {
    std::string name;
    bool from_zero = false;
    bool whole = false;  // it counts something
  };

  std::string title;
  Axis x;
  Axis y;
  std::vector<Series> series;
  // Draws the line y = x under that name, and gives both axes one range.
  std::optional<std::string> diagonal;
  // A vertical line, and its name.
  std::optional<std::pair<double, std::string>> mark;

  bool empty() const;
};

// Draws the chart as inline SVG, with a legend. Points that are not finite are left out.
void draw(const Chart& chart, Element figure);

}  // namespace rectool
