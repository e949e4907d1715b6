#include "core/data/values/pieces.h"

#include <utf8proc.h>

#include <string>

#include "core/base/text.h"

namespace rectool {
namespace {

bool starts_with_quote(std::string_view text) { return text.starts_with('\'') || text.starts_with('"'); }

// Moves the quoted item at the start of `rest` to `item`.
void take_quoted(std::string_view& rest, std::string& item) {
  item.clear();
  size_t at = 1;
  for (; at < rest.size() && rest[at] != rest.front(); ++at) {
    if (rest[at] == '\\' && at + 1 < rest.size()) ++at;
    item += rest[at];
  }
  rest.remove_prefix(std::min(at + 1, rest.size()));
}

bool is_part_of_word(utf8proc_int32_t character) {
  const utf8proc_category_t category = utf8proc_category(character);
  return category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NO;  // letters, marks and numbers
}

// These are the blocks of kana and of the unified ideographs.
bool is_word_by_itself(utf8proc_int32_t character) { return character >= 0x3040 && character <= 0x9fff; }

}  // namespace

bool is_bracketed_list(std::string_view text) {
  // Without a comma, "(not set)" is a name, and not a tuple.
  if (text.starts_with('(') && text.ends_with(')')) return text.size() == 2 || text.find(',') != std::string_view::npos;
  return text.size() >= 2 &&
         ((text.front() == '[' && text.back() == ']') || (text.front() == '{' && text.back() == '}'));
}

void for_each_list_item(std::string_view list, const PieceVisitor& visit) {
  std::string_view rest = trim_space(list.substr(1, list.size() - 2));
  // PostgreSQL quotes every item that has a blank, so only in square brackets can blanks separate.
  const bool has_commas = list.front() == '{' || rest.find(',') != std::string_view::npos;
  std::string unquoted;
  while (!rest.empty()) {
    std::string_view item;
    if (starts_with_quote(rest)) {
      take_quoted(rest, unquoted);
      item = unquoted;
    } else {
      item = rest.substr(0, rest.find_first_of(has_commas ? "," : " \t\r\n"));
      rest.remove_prefix(item.size());
    }
    if (!visit(trim_space(item))) return;
    rest = trim_space(rest);
    if (rest.starts_with(',')) rest = trim_space(rest.substr(1));
  }
}

void for_each_word(std::string_view text, const PieceVisitor& visit) {
  const std::string folded = lower_case(text);
  const auto* const bytes = reinterpret_cast<const utf8proc_uint8_t*>(folded.data());
  const auto visit_between = [&](size_t first, size_t end) {
    return first == end || visit(std::string_view(folded).substr(first, end - first));
  };
  size_t start = 0;
  for (size_t at = 0, next = 0; at < folded.size(); at = next) {
    utf8proc_int32_t character = 0;
    const ssize_t length = utf8proc_iterate(bytes + at, static_cast<ssize_t>(folded.size() - at), &character);
    next = at + std::max<ssize_t>(length, 1);
    const bool is_letter = length > 0 && is_part_of_word(character);
    if (is_letter && !is_word_by_itself(character)) continue;
    if (!visit_between(start, at) || (is_letter && !visit_between(at, next))) return;
    start = next;
  }
  visit_between(start, folded.size());
}

}  // namespace rectool
