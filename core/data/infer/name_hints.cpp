#include "core/data/infer/name_hints.h"

#include <algorithm>
#include <cctype>

#include "core/base/text.h"

namespace rectool {
namespace {

// Cuts snake_case and camelCase alike. Digits are left out, so that price_1 ends in "price".
Names words_of(std::string_view name) {
  Names words;
  unsigned char before = ' ';
  for (const unsigned char letter : name) {
    const bool starts_word = std::isalpha(before) == 0 || (std::islower(before) != 0 && std::isupper(letter) != 0);
    before = letter;
    if (std::isalpha(letter) == 0) continue;
    if (starts_word) words.emplace_back();
    words.back() += static_cast<char>(std::tolower(letter));
  }
  return words;
}

bool is_among(std::string_view word, std::string_view list) {
  bool found = false;
  for_each_piece(list, " ", [&](std::string_view each) { found = found || each == word; });
  return found;
}

constexpr std::string_view kLastingWords =
    "user customer member visitor account uid item product article sku movie song track video book ad";
constexpr std::string_view kSessionWords = "session request query qid visit search basket cart invoice order pageview";
constexpr std::string_view kIdWords =
    "id ids key code hash index idx no zip zipcode postcode type category class cluster segment brand shop store "
    "seller merchant author campaign region city country hour weekday month dow";
constexpr std::string_view kQuantityWords =
    "price amount cost fee discount revenue spend income salary balance total sum count cnt num quantity qty age "
    "duration length seconds secs ms minutes hours days distance height weight views clicks likes visits orders "
    "purchases impressions wage gains losses dividends profit interest";

}  // namespace

NameHints::NameHints(std::string_view name) {
  Names words = words_of(name);
  if (words.empty()) return;
  const auto has = [&](std::string_view list) {
    return std::ranges::any_of(words, [&](const std::string& word) { return is_among(word, list); });
  };
  const std::string& last = words.back();
  const bool ends_in_id = last.ends_with("id") && !is_among(last, "bid paid unpaid prepaid valid invalid");
  // This is what the column is an id of: "user" for user, user_id and userid.
  std::string_view subject = last == "id" && words.size() > 1 ? words[words.size() - 2] : last;
  if (ends_in_id && subject.size() > 3 && subject.ends_with("id")) subject.remove_suffix(2);

  session = is_among(subject, kSessionWords);
  lasting = is_among(subject, kLastingWords);
  id = ends_in_id || session || lasting || (is_among(last, kIdWords) && !has("per"));
  row_id = ends_in_id && is_among(subject, "id uuid guid event row record log impression click transaction");
  quantity = has(kQuantityWords);
  time = !id && (last == "at" || has("time timestamp ts date datetime day dt ds"));
  const bool is_bare = words.size() == 1;
  event_time = time && (is_bare || has("event log click clicked impression request view viewed bought purchase "
                                       "purchased order ordered invoice transaction rated"));
}

}  // namespace rectool
