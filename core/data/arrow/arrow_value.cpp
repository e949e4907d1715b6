#include "core/data/arrow/arrow_value.h"

#include <fmt/format.h>

#include <array>
#include <cmath>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/data/values/time.h"

namespace rectool {
namespace {

std::string format_decimal(__int128_t scaled, int scale) {
  const auto magnitude = static_cast<__uint128_t>(scaled);
  std::string text = fmt::format("{:0{}}", scaled < 0 ? -magnitude : magnitude, scale + 1);
  if (scale > 0) text.insert(text.size() - scale, ".");
  return (scaled < 0 ? "-" : "") + text;
}

std::string format_hex(std::string_view bytes) {
  std::string text;
  for (const unsigned char byte : bytes) fmt::format_to(std::back_inserter(text), "{:02x}", byte);
  return text;
}

std::string format_uuid(std::string_view bytes) {
  std::string text = format_hex(bytes);
  for (const size_t place : {20, 16, 12, 8}) text.insert(place, "-");
  return text;
}

template <class Number>
std::string_view write_number(Number number, std::string& scratch) {
  scratch.clear();
  fmt::format_to(std::back_inserter(scratch), "{}", number);
  return scratch;
}

}  // namespace

std::optional<ArrowValue> ArrowValue::looked_up() const {
  const uint64_t index = type_->has_signed_index ? signed_integer() : unsigned_integer();
  if (index >= static_cast<uint64_t>(array_->dictionary->length))
    throw DataError("a dictionary's index is out of range");
  return at(*type_->inner, *array_->dictionary, static_cast<int64_t>(index));
}

float ArrowValue::half() const {
  const auto bits = load<uint16_t>(at_);
  const int exponent = bits >> 10 & 31;
  const auto fraction = static_cast<float>(bits & 1023);
  const float finite = exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
  const float magnitude = exponent < 31 ? finite : fraction == 0 ? INFINITY : NAN;
  return bits >> 15 == 0 ? magnitude : -magnitude;
}

std::pair<int64_t, int64_t> ArrowValue::extent() const {
  if (type_->extent == ArrowType::Extent::kFixed) return {at_ * type_->width, (at_ + 1) * type_->width};
  if (type_->width == 4) return {load<int32_t>(at_), load<int32_t>(at_ + 1)};
  return {load<int64_t>(at_), load<int64_t>(at_ + 1)};
}

std::string_view ArrowValue::bytes() const {
  const auto buffer = [&](int64_t number) { return static_cast<const char*>(array_->buffers[number]); };
  if (type_->extent != ArrowType::Extent::kView) {
    const auto [start, end] = extent();
    return {buffer(type_->extent == ArrowType::Extent::kFixed ? 1 : 2) + start, static_cast<size_t>(end - start)};
  }
  // A view has four numbers. Up to 12 bytes lie in the last three; otherwise the last two say where they are.
  const auto size = static_cast<size_t>(load<int32_t>(4 * at_));
  if (size <= 12) return {buffer(1) + 16 * at_ + 4, size};
  return {buffer(2 + load<int32_t>(4 * at_ + 2)) + load<int32_t>(4 * at_ + 3), size};
}

std::pair<int64_t, int64_t> ArrowValue::split_time() const {
  constexpr std::array<int64_t, 4> kUnitsPerSecond{1, 1'000, 1'000'000, 1'000'000'000};
  const int64_t per_second = kUnitsPerSecond.at(type_->scale / 3);
  const int64_t units = signed_integer() * type_->seconds_per_unit;
  const int64_t rest = (units % per_second + per_second) % per_second;
  return {units / per_second - (units < 0 && rest > 0 ? 1 : 0), rest * (kUnitsPerSecond.back() / per_second)};
}

double ArrowValue::seconds() const {
  const auto [whole, nanoseconds] = split_time();
  return static_cast<double>(whole) + static_cast<double>(nanoseconds) / 1e9;
}

std::string_view ArrowValue::text(std::string& scratch) const {
  using Kind = ArrowType::Kind;
  switch (type_->kind) {
    case Kind::kBoolean: return bit_at(array_->buffers[1], at_) ? "true" : "false";
    case Kind::kSigned: return write_number(signed_integer(), scratch);
    case Kind::kUnsigned: return write_number(unsigned_integer(), scratch);
    case Kind::kFloat:
      if (std::isnan(floating())) return "";
      return type_->width == 8 ? write_number(floating(), scratch)
                               : write_number(static_cast<float>(floating()), scratch);
    case Kind::kDecimal:
      return scratch = format_decimal(type_->width == 16 ? load<__int128_t>(at_) : signed_integer(), type_->scale);
    case Kind::kTimestamp: return scratch = format_date(split_time().first, split_time().second);
    case Kind::kTimeOfDay: {
      const int64_t second = split_time().first;
      return scratch = fmt::format("{:02}:{:02}:{:02}", second / 3600, second / 60 % 60, second % 60);
    }
    case Kind::kText: return trim(bytes());
    // Impala and old versions of Spark store text as binary.
    case Kind::kBinary: return is_utf8(bytes()) ? trim(bytes()) : scratch = format_hex(bytes());
    case Kind::kUuid: return scratch = format_uuid(bytes());
    default: throw std::logic_error("this kind of value has no text");
  }
}

}  // namespace rectool
