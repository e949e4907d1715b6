#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace rectool {

// A time is a double. For a date it counts seconds since 1970 in UTC, which keeps microseconds.

// Reads ISO 8601, such as 2026-01-31, 2026-01-31T09:30:00.25Z or "2026-01-31 09:30+01:00". Slashes may stand for the
// date's dashes. A time without a zone is taken as UTC.
std::optional<double> parse_date(std::string_view text);
// Reads a date, or any finite number.
std::optional<double> parse_time(std::string_view text);
// Takes a number for seconds, milliseconds, microseconds or nanoseconds since 1970, whichever gives a year from 1973 to
// 2099. It returns the seconds.
std::optional<double> epoch_seconds(double number);
// Reads a date, or a number that `epoch_seconds` accepts.
std::optional<double> parse_instant(std::string_view text);

// Writes ISO 8601, without the parts at the end that are zero.
std::string format_date(int64_t seconds, int64_t nanoseconds = 0);
// Writes a time for people: as a date if it seems to be one.
std::string describe_time_value(double time);

enum class TimePart { kHour, kWeekday };
// The hour is from 0 to 23, and the weekday from 1 for Monday to 7.
unsigned part_of_time(double seconds, TimePart part);

}  // namespace rectool
