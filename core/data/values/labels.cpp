#include "core/data/values/labels.h"

#include <array>

#include "core/base/text.h"

namespace rectool {
namespace {

enum : LabelStyles { kZeroOne = 1, kPlusMinus = 2, kTrueFalse = 4, kYesNo = 8 };
constexpr std::array kStyleNames{"0/1", "-1/1", "true/false", "yes/no"};

std::optional<size_t> find_class(const Label& label, std::string_view text) {
  const std::optional<double> number = parse_number(text);
  if (number && *number >= 0 && *number < static_cast<double>(label.classes.size())) {
    const auto index = static_cast<size_t>(*number);
    if (label.classes[index] == text || parse_number(label.classes[index]) == number) return index;
  }
  for (size_t i = 0; i < label.classes.size(); ++i) {
    if (label.classes[i] == text || (number && parse_number(label.classes[i]) == number)) return i;
  }
  return std::nullopt;
}

}  // namespace

BinaryLabel parse_binary_label(std::string_view text) {
  if (text.size() == 1 && (text[0] == '0' || text[0] == '1'))  // either, which a branch could not predict
    return {text[0] == '1', static_cast<LabelStyles>(kZeroOne | (text[0] - '0') * kPlusMinus)};
  if (const std::optional<double> number = parse_number(text)) {
    if (*number == 0) return {false, kZeroOne};
    if (*number == 1) return {true, kZeroOne | kPlusMinus};
    return *number == -1 ? BinaryLabel{false, kPlusMinus} : BinaryLabel{};
  }
  const std::string word = lower_case(text.substr(0, 6));
  if (word == "true" || word == "false" || word == "t" || word == "f") return {word.front() == 't', kTrueFalse};
  if (word == "yes" || word == "no") return {word == "yes", kYesNo};
  return {};
}

std::optional<double> parse_label(const Label& label, LabelStyles styles, std::string_view text) {
  if (label.kind == LabelKind::kNumber) return parse_number(text);
  if (label.kind == LabelKind::kClass) return find_class(label, text);
  if (label.positive_from) {
    const std::optional<double> number = parse_number(text);
    if (!number || !std::isfinite(*number)) return std::nullopt;
    return *number >= *label.positive_from ? 1 : 0;
  }
  const BinaryLabel parsed = parse_binary_label(text);
  if ((parsed.styles & styles) == 0) return std::nullopt;
  return parsed.positive ? 1 : 0;
}

std::string describe(LabelStyles styles) {
  std::string text;
  for (size_t bit = 0; bit < kStyleNames.size(); ++bit) {
    if ((styles >> bit & 1) == 0) continue;
    if (!text.empty()) text += styles >> (bit + 1) == 0 ? " or " : ", ";
    text += kStyleNames[bit];
  }
  return text;
}

}  // namespace rectool
