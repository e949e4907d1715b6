#include "core/data/values/labels.h"

#include <array>

#include "core/base/text.h"

namespace rectool {
namespace {

enum : LabelStyles { kZeroOne = 1, kPlusMinus = 2, kTrueFalse = 4, kYesNo = 8 };
constexpr std::array kStyleNames{"0/1", "-1/1", "true/false", "yes/no"};

}  // namespace

bool is_missing_number(std::string_view text) {
  if (text.size() > 4) return false;
  const std::string word = lower_case(text);
  return word.empty() || word == "na" || word == "n/a" || word == "null" || text == "\\N";
}

BinaryLabel parse_binary_label(std::string_view text) {
  if (text.size() == 1 && (text[0] == '0' || text[0] == '1'))  // either, which a branch could not predict
    return {text[0] == '1', static_cast<LabelStyles>(kZeroOne | (text[0] - '0') * kPlusMinus)};
  if (const std::optional<double> number = parse_number(text)) {
    if (*number == 0) return {false, kZeroOne};
    if (*number == 1) return {true, kZeroOne | kPlusMinus};
    return *number == -1 ? BinaryLabel{false, kPlusMinus} : BinaryLabel{};
  }
  const std::string word = lower_case(text.substr(0, 6));
  if (word == "true" || word == "false") return {word == "true", kTrueFalse};
  if (word == "yes" || word == "no") return {word == "yes", kYesNo};
  return {};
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
