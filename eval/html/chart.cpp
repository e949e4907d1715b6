#include "eval/html/chart.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "eval/html/element.h"

namespace rectool {
namespace {

// These sizes are in the units of the SVG's view box.
constexpr double kChartWidth = 480;
constexpr double kChartHeight = 280;
constexpr double kPlotLeft = 62;
constexpr double kPlotRight = kChartWidth - 16;
constexpr double kPlotTop = 20;
constexpr double kPlotBottom = kChartHeight - 42;

constexpr double kMaxIntervals = 6;
constexpr size_t kMaxDots = 24;

bool is_drawable(Chart::Point point) { return std::isfinite(point.x) && std::isfinite(point.y); }

std::string coordinate(double value) { return fmt::format("{:.1f}", value); }

// Maps values to places, between two ticks. Ticks are 1, 2 or 5 times a power of ten apart.
class Scale {
 public:
  Scale(std::vector<double> values, const Chart::Axis& axis, double start, double end) : start_(start), end_(end) {
    if (axis.from_zero) values.push_back(0);
    const auto [low, high] = std::ranges::minmax(values);
    const double size = std::max(std::abs(low), std::abs(high));
    const double least_span = low == high ? (size > 0 ? size / 10 : 1) : size * 1e-4;
    const double least_step = std::max(std::max(high - low, least_span) / kMaxIntervals, axis.whole ? 1.0 : 0.0);
    const double power = std::pow(10, std::floor(std::log10(least_step)));
    for (const double factor : {10, 5, 2, 1}) {
      if (factor * power >= least_step) step_ = factor * power;
    }
    constexpr double kRounding = 1e-9;
    first_ = std::floor(low / step_ + kRounding);
    last_ = std::ceil(high / step_ - kRounding);
    if (first_ >= last_) {
      first_ -= first_ != 0 ? 1 : 0;
      ++last_;
    }
  }

  double place(double value) const { return std::lerp(start_, end_, (value / step_ - first_) / (last_ - first_)); }

  std::vector<double> ticks() const {
    std::vector<double> values(static_cast<size_t>(last_ - first_) + 1);
    for (size_t i = 0; i < values.size(); ++i) values[i] = (first_ + static_cast<double>(i)) * step_;
    return values;
  }

  std::string label(double tick) const {
    for (const auto& [unit, suffix] : {std::pair(1e9, "G"), std::pair(1e6, "M"), std::pair(1e3, "k")}) {
      if (step_ >= unit / 10 && step_ < 1e12 && std::abs(tick) >= unit && last_ * step_ >= 1e4)
        return fmt::format("{:g}{}", tick / unit, suffix);
    }
    return fmt::format("{:g}", tick);
  }

 private:
  double start_;
  double end_;
  double step_ = 1;
  double first_ = 0;  // in steps
  double last_ = 0;
};

void draw_line(Element svg, const std::string& style, Chart::Point from, Chart::Point to) {
  svg.add("line", {{"class", style},
                   {"x1", coordinate(from.x)},
                   {"y1", coordinate(from.y)},
                   {"x2", coordinate(to.x)},
                   {"y2", coordinate(to.y)}});
}

void draw_text(Element svg, Chart::Point at, const char* anchor, std::string_view text) {
  svg.add("text", {{"x", coordinate(at.x)}, {"y", coordinate(at.y)}, {"text-anchor", anchor}}, text);
}

void draw_axes(const Chart& chart, const Scale& x, const Scale& y, Element svg) {
  for (const double tick : y.ticks()) {
    draw_line(svg, "grid", {kPlotLeft, y.place(tick)}, {kPlotRight, y.place(tick)});
    draw_text(svg, {kPlotLeft - 6, y.place(tick) + 4}, "end", y.label(tick));
  }
  for (const double tick : x.ticks()) {
    draw_line(svg, "grid", {x.place(tick), kPlotTop}, {x.place(tick), kPlotBottom});
    draw_text(svg, {x.place(tick), kPlotBottom + 17}, "middle", x.label(tick));
  }
  draw_text(svg, {(kPlotLeft + kPlotRight) / 2, kChartHeight - 6}, "middle", chart.x.name);
  draw_text(svg.add("g", {{"transform", "rotate(-90)"}}), {-(kPlotTop + kPlotBottom) / 2, 11}, "middle", chart.y.name);
}

std::string style_of(const Chart::Series& series) {
  constexpr std::array kStrokes{"solid", "faint", "dashed", "dots"};
  return fmt::format("colour{} {}", series.colour, kStrokes.at(static_cast<size_t>(series.stroke)));
}

void draw_series(const Chart::Series& series, const Scale& x, const Scale& y, Element svg) {
  Element group = svg.add("g", {{"class", style_of(series)}});
  const bool has_line = series.stroke != Chart::Series::Stroke::kNone;
  std::string path;
  for (const Chart::Point point : series.points) {
    if (!is_drawable(point)) continue;
    const std::string left = coordinate(x.place(point.x));
    const std::string top = coordinate(y.place(point.y));
    path += fmt::format("{},{} ", left, top);
    if (has_line && series.points.size() > (series.stroke == Chart::Series::Stroke::kFaint ? 1 : kMaxDots)) continue;
    group.add("circle", {{"cx", left}, {"cy", top}, {"r", "3"}})
        .add("title", {}, fmt::format("{}: {:.6g} at {:.6g}", series.name, point.y, point.x));
  }
  if (has_line) group.add("polyline", {{"points", path}});
}

}  // namespace

bool Chart::empty() const {
  return std::ranges::none_of(series, [](const Series& each) { return std::ranges::any_of(each.points, is_drawable); });
}

void draw(const Chart& chart, Element figure) {
  std::vector<double> xs;
  std::vector<double> ys;
  for (const Chart::Series& series : chart.series) {
    for (const Chart::Point point : series.points) {
      if (!is_drawable(point)) continue;
      xs.push_back(point.x);
      (chart.diagonal ? xs : ys).push_back(point.y);
    }
  }
  const Scale x(xs, chart.x, kPlotLeft, kPlotRight);
  const Scale y(chart.diagonal ? xs : ys, chart.y, kPlotBottom, kPlotTop);

  Element svg = figure.add(
      "svg",
      {{"viewBox", fmt::format("0 0 {} {}", kChartWidth, kChartHeight)}, {"role", "img"}, {"aria-label", chart.title}});
  Element legend = figure.add("p", {{"class", "legend"}});
  draw_axes(chart, x, y, svg);
  if (chart.diagonal) draw_line(svg, "guide", {kPlotLeft, kPlotBottom}, {kPlotRight, kPlotTop});
  if (chart.mark) {
    const double left = x.place(chart.mark->first);
    draw_line(svg, "guide", {left, kPlotTop}, {left, kPlotBottom});
    draw_text(svg, {left, kPlotTop - 5}, "middle", chart.mark->second);
  }
  for (const Chart::Series& series : chart.series) {
    if (series.points.empty()) continue;
    draw_series(series, x, y, svg);
    legend.add("span", {{"class", style_of(series)}}, series.name);
  }
  if (chart.diagonal) legend.add("span", {{"class", "guide dashed"}}, *chart.diagonal);
}

}  // namespace rectool
