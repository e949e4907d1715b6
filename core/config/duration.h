#pragma once

#include <cmath>

#include "core/base/text.h"

namespace rectool {

// Gives the seconds of a text such as 30s, 10m or 2h.
inline std::optional<double> parse_duration(std::string_view text) {
  if (text.empty()) return std::nullopt;
  const size_t unit = std::string_view("smh").find(text.back());
  const double count = parse_number(text.substr(0, text.size() - 1)).value_or(0);
  if (unit == std::string_view::npos || !std::isfinite(count) || count <= 0) return std::nullopt;
  return count * std::pow(60, unit);
}

}  // namespace rectool
