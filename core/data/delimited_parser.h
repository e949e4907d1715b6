#pragma once

#include "core/data/format.h"

namespace rectool {

inline constexpr size_t kCriteoDense = 13;
inline constexpr size_t kCriteoFeatures = 39;

// CSV and its relatives: a fixed list of columns, quoted as in RFC 4180. Blanks around a cell are dropped.
class DelimitedParser final : public Parser {
 public:
  DelimitedParser(char delimiter, Names columns) : delimiter_(delimiter), columns_(std::move(columns)) {}

  // `place` is the header's FILE:LINE, for errors.
  static std::unique_ptr<Parser> from_header(char delimiter, std::string_view header, std::string_view place);
  // label, I1 to I13, C1 to C26; the label may be absent, as in the competition's test file.
  static std::unique_ptr<Parser> for_criteo(std::string_view first_record);

  void split(std::string_view record, Fields& fields) const override;
  const Names* columns() const override { return &columns_; }

 private:
  char delimiter_;
  Names columns_;
};

// The place of the line break that ends the record at the start of `text`, passing over those in quotes; npos if
// the text ends first. A stray quote spoils only its own line. `at_end` says that no more text follows.
size_t find_record_end(std::string_view text, char delimiter, bool at_end);

}  // namespace rectool
