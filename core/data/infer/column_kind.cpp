#include "core/data/infer/column_kind.h"

#include <algorithm>
#include <cmath>
#include <regex>
#include <set>

#include "core/data/infer/list_detection.h"
#include "core/data/infer/whole_numbers.h"
#include "core/data/text/delimited_parser.h"
#include "core/data/text/token_parsers.h"
#include "core/data/values/pieces.h"
#include "core/data/values/time.h"

namespace rectool {
namespace {

using Kind = ColumnKind;
using Value = ColumnSample::Value;

constexpr size_t kMinTexts = 50;
constexpr size_t kMinWordsPerText = 3;
// An embedding's numbers are below this, and are best left as they are.
constexpr double kSmallNumber = 10;

// "1,5", "1,234.5", "$12.50", "3.5 kg": a number to a person, but not an address or a version.
bool looks_like_decimal(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789";
  constexpr size_t kLongestUnit = 4;
  const size_t first = text.find_first_of(kDigits);
  if (first == std::string_view::npos) return false;
  const std::string_view digits = text.substr(first, text.find_last_of(kDigits) + 1 - first);
  const auto commas = std::ranges::count(digits, ',');
  return text.size() - digits.size() <= kLongestUnit &&
         digits.find_first_not_of("0123456789.,' \u00a0\u202f") == std::string_view::npos &&
         (commas == 1 || std::ranges::count(digits, '.') == 1);
}

// 01/02/2026 is in January or in February, depending on the country, and each language has its own names of months.
bool looks_like_local_date(std::string_view text) {
  constexpr size_t kLongestDate = 40;
  static const std::regex kDate(
      R"((\d\d?[-./]\d\d?[-./](19|20)\d\d|\d\d?/\d\d?/\d\d|\d\d?\.?[ -][A-Za-z]{3,9}\.?[ -](19|20)\d\d|)"
      R"([A-Za-z]{3,9}\.? \d\d?, (19|20)\d\d)(,? \d\d?:.*)?)");
  return text.size() <= kLongestDate && std::regex_match(text.begin(), text.end(), kDate);
}

// Partition folders often write a day as 20260131, and some logs add the time of day to that.
bool is_compact_date(std::string_view text) {
  return (text.size() == 8 || text.size() == 14) && (text.starts_with("19") || text.starts_with("20")) &&
         parse_date(fmt::format("{}-{}-{}", text.substr(0, 4), text.substr(4, 2), text.substr(6, 2)));
}

bool has_fraction(std::string_view text) {
  const double number = parse_number(text).value_or(0);
  return std::isfinite(number) && number != std::floor(number);
}

// Quotes an argument if a shell would take it for anything but one word.
std::string for_shell(std::string_view argument) {
  if (argument.find_first_of(" \t\n!\"#$&'()*,;<>?[\\]`|~") == std::string_view::npos) return std::string(argument);
  std::string quoted = "'";
  for (const char c : argument) quoted += c == '\'' ? R"('"'"')" : c == '\n' ? "\\n" : std::string(1, c);
  return quoted + "'";
}

class KindChooser {
 public:
  KindChooser(const ColumnSample& column, const DataSample& sample, const SpellingRules& spelling, Log& log)
      : column_(column), sample_(sample), spelling_(spelling), log_(log), hints_(column.name) {}

  // A file of tokens has been prepared for a model, and its whole numbers are ids by convention.
  ColumnChoice choose_for_tokens() const {
    if (sample_.format == Format::kLibsvm || sample_.format == Format::kLibffm) {
      if (column_.name == kLibsvmQuery || column_.name == "label") return choice(Kind::kLeftOut, "it is no feature");
      return choice(Kind::kList, "the format has weighted ids", {{"weighted", true}});
    }
    const bool is_criteo = sample_.format == Format::kCriteo;
    if (is_criteo ? !column_.name.starts_with('I')
                  : !all([&](std::string_view text) { return is_number(text); }) || !any(has_fraction)) {
      warn_if_mostly_numbers();
      return choice(Kind::kId, is_criteo ? "the format has ids there" : "no numbers with fractions");
    }
    const size_t dim = usual_width(column_);
    return choice(dim > 1 ? Kind::kVector : Kind::kQuantity,
                  is_criteo ? "the format has counts there" : "numbers with fractions",
                  {{"dim", dim}, {"transform", dim > 1 ? "log1p" : "quantile"}});
  }

  ColumnChoice choose_for_table() const {
    if (!column_.unsupported.empty()) return choice(Kind::kLeftOut, "its type is " + column_.unsupported);
    // pandas gives the second name to an index that it has read back from CSV.
    if (column_.name.starts_with("__index_level_") || column_.name.starts_with("Unnamed: "))
      return choice(Kind::kLeftOut, "it is a data frame's index");
    if (column_.values.empty()) return choice(Kind::kId, "the sample has no value of it");
    if (const std::optional<ListSample> lists = explicit_lists(column_)) return choose_for_lists(*lists, '|');
    // A few values that are no dates, such as 0000-00-00, must not make ids of all the others.
    const auto dates =
        std::ranges::count_if(column_.values, [](const Value& value) { return parse_date(value.text).has_value(); });
    if (10 * dates > 9 * std::ssize(column_.values)) return choice(Kind::kTime, "dates");
    if (names_each_row()) return choice(Kind::kLeftOut, "it is a row's own id, and never comes again");
    if (all(looks_like_local_date)) return leave_out_dates();
    return all(parse_number) ? choose_for_numbers() : choose_for_text();
  }

 private:
  ColumnChoice choice(Kind kind, std::string reason,
                      std::initializer_list<std::pair<std::string, Node>> options = {}) const {
    return {column_.name, kind, std::move(reason), Node::map(options), all(parse_number)};
  }
  ColumnChoice quantity(std::string reason) const {
    return choice(Kind::kQuantity, std::move(reason), {{"dim", size_t{1}}, {"transform", "quantile"}});
  }
  template <class Test>
  bool all(const Test& test) const {
    return std::ranges::all_of(column_.values, [&](const Value& value) { return static_cast<bool>(test(value.text)); });
  }
  template <class Test>
  bool any(const Test& test) const {
    return !all([&](std::string_view text) { return !test(text); });
  }

  bool is_number(std::string_view text) const { return parse_number(text) || spelling_.is_missing_number(text); }

  size_t different_values() const {
    std::set<std::string_view> different;
    for (const Value& value : column_.values) different.insert(value.text);
    return different.size();
  }

  // Such an id would also hide that two rows are copies of one event.
  bool names_each_row() const {
    if (!hints_.row_id || column_.values.size() < kMinTexts) return false;
    const size_t different = different_values();
    return 2 * different > sample_.rows.size() && 100 * different >= 99 * column_.values.size();
  }

  // A model would learn the labels by heart, and give them to the same rows of any other file. The sample is made of
  // runs of rows, so the numbers jump now and then.
  bool numbers_the_rows() const {
    if (hints_.lasting || hints_.session || column_.values.size() < kMinTexts) return false;
    size_t steps = 0;
    for (size_t i = 1; i < column_.values.size(); ++i)
      steps += parse_number(column_.values[i].text) == *parse_number(column_.values[i - 1].text) + 1 ? 1 : 0;
    return 10 * steps > 9 * sample_.rows.size() && 100 * different_values() > 95 * sample_.rows.size();
  }

  ColumnChoice leave_out_dates() const {
    const Value& first = column_.values.front();
    log_.warn("unread_dates",
              "{} is left out, since dates such as {} at {} are read differently in different countries; to use it, "
              "write them as 2026-01-31",
              quote(column_.name), quote(first.text), sample_.rows[first.row].place());
    return choice(Kind::kLeftOut, "dates that are not written as 2026-01-31");
  }

  ColumnChoice choose_for_numbers() const {
    const auto is_instant = [](std::string_view text) { return parse_instant(text) || is_compact_date(text); };
    if (hints_.time && all(is_instant)) return choice(Kind::kTime, "its name and its numbers are those of times");
    if (any(has_fraction)) return quantity("numbers with fractions");
    if (any([](std::string_view text) { return text.size() > 1 && text[0] == '0' && text[1] != '.'; }))
      return choice(Kind::kId, "numbers with leading zeros");

    std::vector<LabelledNumber> numbers;
    for (const Value& value : column_.values) {
      const double number = *parse_number(value.text);
      if (!std::isnan(number)) numbers.push_back({number, sample_.labels[value.row]});
    }
    const NumberVerdict verdict = judge_whole_numbers(numbers, hints_);
    if (!verdict.is_quantity && numbers_the_rows()) return choice(Kind::kLeftOut, "it numbers the rows");
    return verdict.is_quantity ? quantity(std::string(verdict.reason)) : choice(Kind::kId, std::string(verdict.reason));
  }

  ColumnChoice choose_for_lists(const ListSample& lists, char separator) const {
    const Node between(std::string{separator});
    if (!lists.has_fractions(spelling_))
      return choice(Kind::kList, "several values in a row", {{"separator", between}});
    if (!lists.has_one_length()) return choice(Kind::kLeftOut, "lists of numbers that differ in length");
    const size_t dim = lists.usual_length();
    if (dim == 1) return quantity("numbers with fractions");
    const auto is_small = [](const Names& row) {
      return std::ranges::none_of(
          row, [](const std::string& item) { return std::abs(parse_number(item).value_or(0)) >= kSmallNumber; });
    };
    return choice(Kind::kVector, fmt::format("{} numbers in each row", dim),
                  {{"dim", dim},
                   {"transform", std::ranges::all_of(lists.rows, is_small) ? "none" : "log1p"},
                   {"separator", between}});
  }

  ColumnChoice choose_for_text() const {
    if (is_boolean()) return choice(Kind::kId, "true or false", {{"boolean", true}});
    // 1,234.5 is one number, and not two.
    const bool has_thousands = all([](std::string_view text) { return without_thousands_marks(text, '.'); });
    for (const char separator : {'|', ';', ',', ' '}) {
      if (has_thousands || column_.values.front().text.find(separator) == std::string::npos) continue;
      const ListSample lists = split_lists(column_, separator);
      if (lists.has_fractions(spelling_) && lists.has_one_length()) return choose_for_lists(lists, separator);
    }
    const auto has_only_digits = [](std::string_view text) {
      return text.find_first_not_of("0123456789,") == std::string_view::npos;
    };
    if (any(is_comma_list) && all(has_only_digits))
      return choice(Kind::kList, "whole numbers with commas between them", {{"separator", ","}});
    if (warn_if_mostly_numbers()) return choice(Kind::kId, "numbers mixed with text");

    Names texts;
    for (const Value& value : column_.values) texts.push_back(value.text);
    const std::optional<char> separator = guess_separator(texts);
    const auto has_digit = [](std::string_view text) {
      return text.find_first_of("0123456789") != std::string_view::npos;
    };
    const bool may_be_prose = !separator || (separator == ' ' && !all(has_digit));
    if (may_be_prose && is_free_text(texts))
      return choice(Kind::kText, "many different texts of several words", {{"tokens", "words"}});
    if (!separator) return choice(Kind::kId, "names or codes");
    return choice(Kind::kList, fmt::format("values with {} between them", quote({&*separator, 1})),
                  {{"separator", std::string{*separator}}});
  }

  // Two categories such as T and Y must not become one.
  bool is_boolean() const {
    std::array<std::set<std::string>, 2> spellings;
    return all([&](std::string_view text) {
      const std::optional<bool> truth = parse_boolean(text, true);
      if (truth) spellings.at(*truth ? 1 : 0).insert(lower_case(text.substr(0, 1)));
      return truth && spellings.at(*truth ? 1 : 0).size() == 1;
    });
  }

  static bool is_free_text(const Names& texts) {
    const std::set<std::string_view> different(texts.begin(), texts.end());
    if (different.size() < kMinTexts) return false;
    size_t words = 0;
    for (const std::string_view text : different) {
      // A path or a UUID has many runs of letters, and yet is one name. Chinese and Japanese have no spaces.
      const bool is_ascii = std::ranges::all_of(text, [](unsigned char c) { return c < 0x80; });
      if (is_ascii || !is_utf8(text)) {
        words += 1 + std::ranges::count(text, ' ');
        continue;
      }
      size_t pieces = 0;
      for_each_word(text, [&](std::string_view) { return ++pieces > 0; });
      words += std::max<size_t>(1 + std::ranges::count(text, ' '), pieces / 2);
    }
    return words >= kMinWordsPerText * different.size();
  }

  bool warn_if_mostly_numbers() const {
    const Value* first_word = nullptr;
    ptrdiff_t balance = 0;
    for (const Value& value : column_.values) {
      const bool is_word = !is_number(value.text);
      if (is_word && first_word == nullptr) first_word = &value;
      const bool is_measured = is_word ? looks_like_decimal(value.text) : hints_.quantity || has_fraction(value.text);
      balance += is_measured ? 1 : is_word ? -1 : 0;
    }
    if (balance <= 0 || first_word == nullptr) return false;
    log_.warn(
        "mixed_column",
        "{} is read as ids, not as a number, because of {} at {}; write numbers without units or thousands marks, add "
        "a word for 'missing' to data.missing, and for decimal commas set data.decimal to \",\"",
        quote(column_.name), quote(first_word->text), sample_.rows[first_word->row].place());
    return true;
  }

  const ColumnSample& column_;
  const DataSample& sample_;
  const SpellingRules& spelling_;
  Log& log_;
  NameHints hints_;
};

}  // namespace

std::string_view name_of(ColumnKind kind) {
  constexpr std::array<std::string_view, 7> kNames{"id", "quantity", "list", "vector", "text", "time", "left out"};
  return kNames.at(static_cast<size_t>(kind));
}

std::string ColumnChoice::alternative() const {
  if (kind != Kind::kId) return "--set " + for_shell(fmt::format("data.sparse.{}={{}}", name));
  return has_numbers ? "--set " + for_shell(fmt::format("data.dense.{}.transform=quantile", name))
                     : "--ignore " + for_shell(name);
}

ColumnChoice choose_kind(const ColumnSample& column, const DataSample& sample, const SpellingRules& spelling,
                         Log& log) {
  const KindChooser chooser(column, sample, spelling, log);
  return has_tokens(sample.format) || sample.format == Format::kCriteo ? chooser.choose_for_tokens()
                                                                       : chooser.choose_for_table();
}

}  // namespace rectool
