#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

namespace rectool {

// Finds out whether 32 bits can tell a number label's values apart. Near 1.7e9, floats go in steps of 128.
class LabelPrecision {
 public:
  void add(double value) {
    if (std::abs(value) > std::numeric_limits<float>::max() || std::isnan(value)) return;
    if (count_++ == 0) first_ = value;
    sum_ += value - first_;
    squares_ += std::pow(value - first_, 2);
    rounding_ += std::pow(value - static_cast<float>(value), 2);
  }

  bool is_lost() const { return spread() > 0 && rounding() > kMaxRounding * spread(); }
  bool is_settled() const { return count_ >= kRowsJudged && !is_lost(); }
  std::string describe() const {
    return fmt::format(
        "its values are near {:.0f} and differ by about {:.3g}, but rounding to 32 bits moves them by {:.3g}", first_,
        spread(), rounding());
  }

 private:
  static constexpr double kRowsJudged = 1000;
  static constexpr double kMaxRounding = 0.01;

  double spread() const { return std::sqrt(std::max(0.0, squares_ / count_ - std::pow(sum_ / count_, 2))); }
  double rounding() const { return std::sqrt(rounding_ / count_); }

  double count_ = 0;
  double first_ = 0;  // The sums are of the distances from it, which lose nothing.
  double sum_ = 0;
  double squares_ = 0;
  double rounding_ = 0;
};

}  // namespace rectool
