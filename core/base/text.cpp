#include "core/base/text.h"

#include <fmt/format.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <memory>
#include <numeric>

namespace rectool {
namespace {

constexpr size_t kLongestQuote = 80;

const utf8proc_uint8_t* utf8_bytes(std::string_view text) {
  return reinterpret_cast<const utf8proc_uint8_t*>(text.data());
}

// Edits between two names, counting a swap of neighbours as one.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> before(b.size() + 1);
  std::vector<size_t> last(b.size() + 1);
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    before.swap(last);
    last.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({last[j] + 1, row[j - 1] + 1, last[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) row[j] = std::min(row[j], before[j - 2] + 1);
    }
  }
  return row.back();
}

// Turns a name such as "learning_rate" into "lr".
std::string initials(std::string_view name) {
  std::string letters;
  for_each_piece(name, "_", [&](std::string_view word) { letters += word.substr(0, 1); });
  return letters;
}

}  // namespace

std::string printable(std::string_view text) {
  const std::string escaped = fmt::format("{:?}", text);
  return escaped.substr(1, escaped.size() - 2);
}

std::string printable_message(std::string_view text) {
  std::string safe;
  while (!text.empty()) {
    const size_t kept = std::min(text.find_first_of("\n\"\\"), text.size());
    safe.append(printable(text.substr(0, kept))).append(text.substr(kept, 1));
    text.remove_prefix(std::min(kept + 1, text.size()));
  }
  return safe;
}

std::string quote(std::string_view text) {
  return fmt::format("'{}{}'", printable(text.substr(0, kLongestQuote)), text.size() > kLongestQuote ? "..." : "");
}

std::string list_names(std::span<const std::string> names, size_t limit) {
  std::string list;
  for (const std::string& name : names.first(std::min(limit, names.size()))) {
    list += (list.empty() ? "" : ", ") + printable(std::string_view(name).substr(0, kLongestQuote));
  }
  if (names.size() > limit) list += fmt::format(" and {} more", names.size() - limit);
  return list;
}

std::string suggestion(std::string_view name, std::span<const std::string> candidates) {
  const std::string wanted = lower_case(name.substr(0, kLongestQuote));
  const std::string* nearest = nullptr;
  size_t best = wanted.size() / 3 + 1;
  for (const std::string& candidate : candidates) {
    const bool abbreviates = candidate.size() > 1 && candidate == initials(wanted);
    const size_t distance = abbreviates ? 1 : edit_distance(wanted, lower_case(candidate.substr(0, kLongestQuote)));
    if (distance < best) {
      best = distance;
      nearest = &candidate;
    }
  }
  return nearest == nullptr ? "" : fmt::format("; did you mean {}?", quote(*nearest));
}

std::string with_commas(uint64_t count) { return fmt::format("{}", fmt::group_digits(count)); }

std::string count_of(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", with_commas(count), noun, count == 1 ? "" : "s");
}

std::string format_bytes(double bytes) {
  constexpr std::array kUnits{"B", "KiB", "MiB", "GiB", "TiB", "PiB"};
  size_t unit = 0;
  for (; bytes >= 1024 && unit + 1 < kUnits.size(); ++unit) bytes /= 1024;
  return fmt::format("{:.{}f} {}", bytes, unit == 0 ? 0 : 1, kUnits[unit]);
}

std::string format_duration(double seconds) {
  const auto whole = static_cast<uint64_t>(seconds);
  if (whole < 60) return fmt::format("{:.1f}s", seconds);
  if (whole < 3600) return fmt::format("{}m{:02}s", whole / 60, whole % 60);
  return fmt::format("{}h{:02}m", whole / 3600, whole / 60 % 60);
}

bool is_utf8(std::string_view text) {
  return utf8proc_decompose(utf8_bytes(text), std::ssize(text), nullptr, 0, utf8proc_option_t{}) >= 0;
}

std::string lower_case(std::string_view text) {
  // Parsers call this for many cells, nearly all short and ASCII, and those need no allocation.
  if (std::ranges::all_of(text, [](unsigned char c) { return c < 0x80; })) {
    std::string lower(text);
    for (char& c : lower) c = static_cast<char>(std::tolower(c));
    return lower;
  }
  utf8proc_uint8_t* folded = nullptr;
  const ssize_t length = utf8proc_map(utf8_bytes(text), std::ssize(text), &folded, UTF8PROC_CASEFOLD);
  const std::unique_ptr<void, void (*)(void*)> owner(folded, std::free);
  return length < 0 ? std::string(text) : std::string(folded, folded + length);
}

std::optional<double> parse_number(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

bool looks_like_formula(std::string_view text) {
  return text.substr(0, 1).find_first_of("=+-@\t\r") == 0 && !parse_number(text);
}

std::string csv_cell(std::string_view text, char delimiter) {
  std::string cell = (looks_like_formula(text) ? "'" : "") + std::string(text);
  if (cell.find_first_of(std::string{delimiter, '"', '\r', '\n'}) == std::string::npos) return cell;
  std::string quoted = "\"";
  for_each_piece(cell, "\"", [&](std::string_view piece) { quoted.append(piece).append("\"\""); });
  quoted.pop_back();
  return quoted;
}

}  // namespace rectool
