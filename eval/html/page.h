#pragma once

#include <memory>
#include <span>

#include "core/base/log.h"
#include "core/base/text_table.h"
#include "eval/html/chart.h"

namespace rectool {

struct Verdict {
  enum class Tone { kGood, kDoubtful, kBad };

  Tone tone = Tone::kGood;
  std::string headline;
  std::string detail;
};

// A number that is shown large.
struct KeyFigure {
  std::string name;
  std::string value;
  std::string remark;
};

struct Bar {
  std::string name;
  double length = 0;  // in any unit: the longest fills the row
  std::string text;
};

// A value that may be negative, and the ends of its interval.
struct Estimate {
  std::string name;
  double value = 0;
  double low = 0;
  double high = 0;
  std::string text;
};

// One HTML file that needs no other, and has no script. Whatever it is given is shown as text.
class Page {
 public:
  explicit Page(std::string_view title);
  Page(const Page&) = delete;
  Page& operator=(const Page&) = delete;
  ~Page();

  // These two come first, whenever they are given. A verdict replaces an earlier one.
  void set_verdict(Verdict verdict) { verdict_ = std::move(verdict); }
  void set_warnings(std::vector<Warning> warnings) { warnings_ = std::move(warnings); }

  void start_section(std::string_view title);
  void add_note(std::string_view text);
  void add_figures(std::span<const KeyFigure> figures);
  // Its first row is the heading.
  void add_table(const TextTable& table);
  void add_bars(std::string_view title, std::span<const Bar> bars);
  // Draws each as a bar from zero, on one scale.
  void add_estimates(std::string_view title, std::span<const Estimate> estimates);
  // A chart without points is left out.
  void add_chart(const Chart& chart);
  void add_code(std::string_view text);

  std::string html();

 private:
  struct Tree;

  std::unique_ptr<Tree> tree_;
  Verdict verdict_;
  std::vector<Warning> warnings_;
};

}  // namespace rectool
