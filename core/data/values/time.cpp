#include "core/data/values/time.h"

#include <fmt/format.h>

#include <chrono>
#include <cmath>

#include "core/base/text.h"

namespace rectool {
namespace {

constexpr int64_t kSecondsPerDay = 86'400;

// Takes pieces from the start of a text. A call that fails takes nothing.
class DateScanner {
 public:
  explicit DateScanner(std::string_view text) : rest_(text) {}

  bool done() const { return rest_.empty(); }
  bool take(std::string_view word) {
    if (!rest_.starts_with(word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }
  std::optional<int> number(size_t digits, int most) {
    if (rest_.size() < digits) return std::nullopt;
    const DigitWord word(rest_.substr(0, digits));
    if (!word.all_digits() || word.value() > static_cast<uint32_t>(most)) return std::nullopt;
    rest_.remove_prefix(digits);
    return word.value();
  }

  std::optional<std::chrono::sys_days> day() {
    const std::optional<int> year = number(4, 9999);
    const std::string_view dash = rest_.starts_with('/') ? "/" : "-";
    const std::optional<int> month = take(dash) ? number(2, 12) : std::nullopt;
    const std::optional<int> day = take(dash) ? number(2, 31) : std::nullopt;
    if (!year || !month || !day) return std::nullopt;
    const std::chrono::year_month_day date = std::chrono::year(*year) / *month / *day;
    return date.ok() ? std::optional(std::chrono::sys_days(date)) : std::nullopt;
  }
  std::optional<int> second_of_day() {
    const std::optional<int> hour = number(2, 24);
    const std::optional<int> minute = take(":") ? number(2, 59) : std::nullopt;
    const std::optional<int> second = take(":") ? number(2, 60) : 0;
    if (!hour || !minute || !second) return std::nullopt;
    return (*hour * 60 + *minute) * 60 + *second;
  }
  // Digits beyond the ninth are dropped.
  int64_t nanoseconds() {
    int64_t value = 0;
    if (!take(".")) return value;
    for (int64_t unit = 100'000'000; const std::optional<int> digit = number(1, 9); unit /= 10) value += unit * *digit;
    return value;
  }
  std::optional<int> zone_offset() {
    take(" ");
    if (done() || take("Z") || take("UTC")) return 0;
    const int sign = take("+") ? 1 : take("-") ? -1 : 0;
    const std::optional<int> hours = number(2, 23);
    take(":");
    const std::optional<int> minutes = done() ? 0 : number(2, 59);
    take(" UTC");  // Go writes the zone's name too.
    if (sign == 0 || !hours || !minutes) return std::nullopt;
    return sign * (*hours * 60 + *minutes) * 60;
  }

 private:
  std::string_view rest_;
};

std::chrono::sys_days day_of(int64_t seconds) {
  return std::chrono::floor<std::chrono::days>(std::chrono::sys_seconds(std::chrono::seconds(seconds)));
}

}  // namespace

std::optional<double> parse_date(std::string_view text) {
  DateScanner scanner(text);
  const std::optional<std::chrono::sys_days> day = scanner.day();
  if (!day) return std::nullopt;
  const int64_t midnight = day->time_since_epoch().count() * kSecondsPerDay;
  if (scanner.done()) return static_cast<double>(midnight);

  if (!scanner.take("T") && !scanner.take(" ")) return std::nullopt;
  const std::optional<int> second = scanner.second_of_day();
  const int64_t nanoseconds = scanner.nanoseconds();
  const std::optional<int> offset = scanner.zone_offset();
  if (!second || !offset || !scanner.done()) return std::nullopt;
  return static_cast<double>(midnight + *second - *offset) + static_cast<double>(nanoseconds) / 1e9;
}

std::optional<double> parse_time(std::string_view text) {
  const std::optional<double> number = parse_number(text);
  return number && std::isfinite(*number) ? number : parse_date(text);
}

std::optional<double> epoch_seconds(double number) {
  constexpr double kEarliest = 1e8;
  constexpr double kLatest = 4.1e9;
  for (const double per_second : {1.0, 1e3, 1e6, 1e9}) {
    if (number >= kEarliest * per_second && number < kLatest * per_second) return number / per_second;
  }
  return std::nullopt;
}

std::optional<double> parse_instant(std::string_view text) {
  const std::optional<double> number = parse_number(text);
  return number ? epoch_seconds(*number) : parse_date(text);
}

std::string format_date(int64_t seconds, int64_t nanoseconds) {
  // The calendar of <chrono> ends in the year 32767, and such a time is no date that anyone meant.
  constexpr int64_t kFarthest = 30'000 * 365 * kSecondsPerDay;
  if (seconds < -kFarthest || seconds > kFarthest) return std::to_string(seconds);
  const std::chrono::sys_days day = day_of(seconds);
  const std::chrono::year_month_day date(day);
  std::string text = fmt::format("{:04}-{:02}-{:02}", static_cast<int>(date.year()),
                                 static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()));
  const int64_t second = seconds - day.time_since_epoch().count() * kSecondsPerDay;
  if (second == 0 && nanoseconds == 0) return text;
  text += fmt::format(" {:02}:{:02}:{:02}", second / 3600, second / 60 % 60, second % 60);
  if (nanoseconds == 0) return text;
  text += fmt::format(".{:09}", nanoseconds);
  return text.erase(text.find_last_not_of('0') + 1);
}

std::string describe_time_value(double time) {
  const std::optional<double> seconds = epoch_seconds(time);
  return seconds ? format_date(static_cast<int64_t>(*seconds)) : fmt::format("{}", time);
}

unsigned part_of_time(double seconds, TimePart part) {
  const auto whole = static_cast<int64_t>(std::floor(seconds));
  const std::chrono::sys_days day = day_of(whole);
  if (part == TimePart::kWeekday) return std::chrono::weekday(day).iso_encoding();
  return (whole - day.time_since_epoch().count() * kSecondsPerDay) / 3600;
}

}  // namespace rectool
