#pragma once

#include "core/data/text/cells.h"

namespace rectool {

inline constexpr size_t kCriteoDense = 13;
inline constexpr size_t kCriteoFeatures = 39;

// CSV and its relatives: a fixed list of columns.
class DelimitedParser final : public Parser {
 public:
  // With decimal commas, a cell such as 1.234,5 is read as 1234.5.
  DelimitedParser(Dialect dialect, Names columns, const ExpectedNames& expected = {});
  // label, I1 to I13, C1 to C26; the label may be absent, as in the competition's test file.
  static std::unique_ptr<Parser> for_criteo(std::string_view first_record);

  void split(const Record& record, Fields& fields) const override;
  const Names* columns() const override { return &columns_; }

  bool repeats_names() const override { return repeats_names_; }

 private:
  enum class Commas { kDecimal, kDecimalOnly, kSeparate };

  void read_decimal_commas(Fields& fields) const;

  Dialect dialect_;
  Names columns_;
  bool repeats_names_;
  std::vector<Commas> commas_;  // by column; empty without decimal commas
};

// `place` is the header's FILE:LINE, for errors.
Names read_header(std::string_view header, const Dialect& dialect, std::string_view place);
// A number with that mark between its digits.
bool is_decimal(std::string_view text, char mark);

// Takes the marks between thousands out of a number such as 1 801,80 or 2.542. It is absent unless the number has them,
// and has three digits after each. They may be points, blanks or apostrophes where the decimal `mark` is a comma.
std::optional<std::string> without_thousands_marks(std::string_view text, char mark);
// Says whether the text is like 39,10,7, which is no number in any country.
bool is_comma_list(std::string_view text);

}  // namespace rectool
