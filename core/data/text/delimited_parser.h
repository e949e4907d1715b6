#pragma once

#include "core/data/text/format.h"

namespace rectool {

inline constexpr size_t kCriteoDense = 13;
inline constexpr size_t kCriteoFeatures = 39;

// CSV and its relatives: a fixed list of columns, quoted as in RFC 4180. Blanks around a cell are dropped.
class DelimitedParser final : public Parser {
 public:
  // With `decimal_comma`, a cell such as 1,5 is read as 1.5.
  DelimitedParser(char delimiter, Names columns, bool decimal_comma = false, const ExpectedNames& expected = {});

  // label, I1 to I13, C1 to C26; the label may be absent, as in the competition's test file.
  static std::unique_ptr<Parser> for_criteo(std::string_view first_record);

  void split(std::string_view record, Fields& fields) const override;
  const Names* columns() const override { return &columns_; }

  bool repeats_names() const override { return repeats_names_; }

 private:
  enum class Commas { kDecimal, kDecimalOnly, kSeparate };

  void read_decimal_commas(Fields& fields) const;

  char delimiter_;
  Names columns_;
  bool repeats_names_;
  std::vector<Commas> commas_;  // by column; empty without decimal commas
};

// Fields without names.
void split_cells(std::string_view record, char delimiter, Fields& fields);
// `place` is the header's FILE:LINE, for errors.
Names read_header(std::string_view header, char delimiter, std::string_view place);
// A number with that mark between its digits.
bool is_decimal(std::string_view text, char mark);

// The place of the line break that ends the record at the start of `text`, passing over those in quotes; npos if
// the text ends first. A stray quote spoils only its own line. `at_end` says that no more text follows.
size_t find_record_end(std::string_view text, char delimiter, bool at_end);

}  // namespace rectool
