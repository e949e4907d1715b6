#pragma once

#include <functional>
#include <string_view>

namespace rectool {

// This file cuts one field into the several values that it holds.

// It returns false to stop the cutting.
using PieceVisitor = std::function<bool(std::string_view)>;

// Says whether the text is in square brackets or braces, as JSON, Python, NumPy and PostgreSQL print a list.
bool is_bracketed_list(std::string_view text);
// Visits the items of such a list. Commas separate them or, if there is none, blanks do. An item may be in single or
// double quotes, and a backslash there protects the next character.
void for_each_list_item(std::string_view list, const PieceVisitor& visit);

// Visits the runs of letters and digits, in lower case. In Chinese and Japanese, which have no spaces, each character
// is a word. The text must be UTF-8.
void for_each_word(std::string_view text, const PieceVisitor& visit);

}  // namespace rectool
