#include "core/data/values/spelling.h"

#include <utf8proc.h>

#include <algorithm>
#include <cmath>
#include <memory>

namespace rectool {
namespace {

// A data frame turns a column of ids into floats as soon as one is missing.
std::string_view without_zero_fraction(std::string_view text) {
  const size_t point = text.find('.');
  if (point == std::string_view::npos || point + 1 == text.size()) return text;
  const std::string_view digits = text.substr(0, point).substr(text.starts_with('-') ? 1 : 0);
  const bool is_whole = parse_canonical(digits) && text.find_first_not_of('0', point + 1) == std::string_view::npos;
  return is_whole ? text.substr(0, point) : text;
}

std::optional<std::string_view> compose(std::string_view text, std::string& scratch) {
  utf8proc_uint8_t* composed = nullptr;
  const ssize_t length = utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text),
                                      &composed, utf8proc_option_t(UTF8PROC_STABLE | UTF8PROC_COMPOSE));
  const std::unique_ptr<void, void (*)(void*)> owner(composed, std::free);
  if (length < 0) return std::nullopt;
  return scratch.assign(composed, composed + length);
}

}  // namespace

std::optional<bool> parse_boolean(std::string_view text, bool any_word) {
  if (text.size() > 5 || (text.size() < 4 && !any_word)) return std::nullopt;
  const std::string word = lower_case(text);
  if (word == "true" || (any_word && (word == "t" || word == "yes" || word == "y"))) return true;
  if (word == "false" || (any_word && (word == "f" || word == "no" || word == "n"))) return false;
  return std::nullopt;
}

Names SpellingRules::default_missing() {
  return {"NA", "N/A", "#N/A", "<NA>", "NULL", "null", "\\N", "NaN", "nan", "NaT", "None"};
}

SpellingRules::SpellingRules(bool normalizes, Names missing) : normalizes_(normalizes), missing_(std::move(missing)) {
  for (const std::string& word : missing_) {
    folded_missing_.push_back(lower_case(word));
    longest_word_ = std::max(longest_word_, word.size());
    if (const std::optional<double> number = parse_number(word); number && !std::isnan(*number))
      missing_numbers_.push_back(*number);
  }
}

bool SpellingRules::is_missing_number(std::string_view text) const {
  if (text.empty()) return true;
  if (has_missing_numbers() && std::ranges::count(missing_numbers_, parse_number(text)) > 0) return true;
  return text.size() <= longest_word_ && std::ranges::count(folded_missing_, lower_case(text)) > 0;
}

std::optional<std::string_view> SpellingRules::normalize(std::string_view text, bool is_boolean,
                                                         std::string& scratch) const {
  text = without_zero_fraction(text);
  if (std::ranges::count(missing_, text) > 0) return "";
  if (std::ranges::any_of(text, [](unsigned char c) { return c >= 0x80; })) return compose(text, scratch);
  if (const std::optional<bool> truth = parse_boolean(text, is_boolean)) return *truth ? "1" : "0";
  return text;
}

}  // namespace rectool
