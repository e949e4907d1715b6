#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/base/text.h"

namespace rectool {

// Reads true or false, in any letter case. With `any_word` it also reads t, f, yes, no, y and n.
std::optional<bool> parse_boolean(std::string_view text, bool any_word);

// Decides which texts are the same value. A run stores these rules, because its keys depend on them.
class SpellingRules {
 public:
  static Names default_missing();

  SpellingRules() : SpellingRules(true, default_missing()) {}
  // Unless it `normalizes`, every text but the empty one is an id of its own.
  SpellingRules(bool normalizes, Names missing);

  bool normalizes() const { return normalizes_; }
  const Names& missing() const { return missing_; }
  // Says whether some number, such as -1, stands for a missing value. Then no number may be taken at sight.
  bool has_missing_numbers() const { return !missing_numbers_.empty(); }

  // Letter case does not matter here, since no spelling of NULL can be a number.
  bool is_missing_number(std::string_view text) const;

  // Gives the text that an id's key is made from: 52 for 52.0, 1 for True, and Unicode's composed form. It is empty for
  // a missing value, and absent for text that is not UTF-8. The result may point into `scratch`.
  std::optional<std::string_view> canonical(std::string_view text, bool is_boolean, std::string& scratch) const {
    return !normalizes_ || is_usual(text) ? text : normalize(text, is_boolean, scratch);
  }

 private:
  // Most ids are ASCII, longer than any special word, and without a point. Those need no further look.
  bool is_usual(std::string_view text) const {
    bool special = text.size() <= longest_word_;
    for (const char c : text) special |= c == '.' || static_cast<unsigned char>(c) >= 0x80;
    return !special;
  }
  std::optional<std::string_view> normalize(std::string_view text, bool is_boolean, std::string& scratch) const;

  bool normalizes_;
  Names missing_;
  Names folded_missing_;
  std::vector<double> missing_numbers_;
  size_t longest_word_ = std::string_view("false").size();
};

}  // namespace rectool
