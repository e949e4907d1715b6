#include "core/data/text/format.h"

#include <algorithm>
#include <set>
#include <utility>

#include "core/base/error.h"
#include "core/data/text/delimited_parser.h"
#include "core/data/text/dialect.h"
#include "core/data/text/token_parsers.h"

namespace rectool {
namespace {

constexpr size_t kLinesExamined = 20;

std::vector<std::string_view> words_in(std::string_view line) {
  std::vector<std::string_view> words;
  for_each_piece(line, " ", [&](std::string_view piece) {
    for_each_piece(piece, "\t", [&](std::string_view word) {
      if (!trim(word).empty()) words.push_back(trim(word));
    });
  });
  return words;
}

// Words such as "shop:7" outnumber the others. A header, or one broken line, does not hide the format.
bool looks_like_slots(std::string_view line) {
  int balance = 0;
  for_each_piece(line, " ", [&](std::string_view word) {
    const size_t colon = word.find(':');
    const bool named = colon != std::string_view::npos && colon < word.find_first_of(",;\t");
    if (!word.empty()) balance += named ? 1 : -1;
  });
  return balance > 0;
}

// One bad number does not hide the format: it gets an error of its own.
bool looks_like_criteo(std::string_view line) {
  std::vector<std::string_view> cells;
  for_each_piece(line, "\t", [&](std::string_view cell) { cells.push_back(cell); });
  return (cells.size() == kCriteoFeatures || cells.size() == kCriteoFeatures + 1) &&
         std::count_if(cells.begin(), cells.begin() + kCriteoDense,
                       [](std::string_view cell) { return !cell.empty() && !parse_number(cell); }) <= 1;
}

// A number, and then tokens with that many colons.
bool looks_like_libsvm(std::string_view line, ptrdiff_t colons) {
  std::vector<std::string_view> words = words_in(line.substr(0, line.find('#')));
  std::erase_if(words, [](std::string_view word) { return word.starts_with("qid:"); });
  return words.size() > 1 && parse_number(words.front()) &&
         std::all_of(words.begin() + 1, words.end(), [&](std::string_view word) {
           const size_t digits = word.find_first_not_of("0123456789");
           return std::ranges::count(word, ':') == colons && digits > 0 && word[digits] == ':';
         });
}

// Feasigns are hashes, too long to be the names of slots.
bool looks_like_feasigns(std::string_view line) {
  constexpr size_t kLongestName = 10;
  const std::vector<std::string_view> words = words_in(line);
  return 2 * std::ranges::count_if(words,
                                   [](std::string_view word) {
                                     const size_t colon = word.find(':');
                                     return colon != std::string_view::npos && colon > kLongestName &&
                                            parse_canonical(word.substr(0, colon));
                                   }) >=
         std::ssize(words);
}

}  // namespace

std::string data_extension(const Path& path) {
  const std::string extension = lower_case(path.extension().string());
  return extension == ".gz" || extension == ".zst" ? data_extension(path.stem()) : extension;
}

void ExpectedNames::adopt(Names& columns) {
  const std::set<std::string> present(columns.begin(), columns.end());
  const std::set<std::string> wanted(all.begin(), all.end());
  std::map<std::string, std::vector<std::string*>> unclaimed;
  std::map<std::string, Names> unmet;
  for (std::string& column : columns) {
    if (!wanted.contains(column)) unclaimed[lower_case(column)].push_back(&column);
  }
  for (const std::string& name : wanted) {
    if (!present.contains(name)) unmet[lower_case(name)].push_back(name);
  }
  for (const auto& [folded, names] : unmet) {
    if (names.size() == 1 && unclaimed[folded].size() == 1) *unclaimed[folded].front() = names.front();
  }
  if (!std::exchange(has_header, true)) all.insert(all.end(), columns.begin(), columns.end());
}

FileFormat DetectedFormats::find_or(const Path& file, const std::function<FileFormat()>& detect) {
  const std::lock_guard lock(mutex_);
  if (!formats_.contains(file)) formats_.emplace(file, detect());
  return formats_.at(file);
}

std::string describe(const FileFormat& format) {
  std::string name(kFormatNames.at(static_cast<size_t>(format.format)));
  if (!format.dialect) return name;
  const std::string& delimiter = format.dialect->delimiter;
  return fmt::format("{}, with {} between fields{}{}", name, delimiter == "\t" ? "tabs" : quote(delimiter),
                     format.dialect->escape != kNoCharacter ? ", escaped quotes" : "",
                     format.dialect->decimal_comma ? " and decimal commas" : "");
}

Format detect_format(const Path& path, std::string_view start, const ReadOptions& options) {
  const std::string extension = data_extension(path);
  // A model's format is that of its training data, and must not keep it from scoring JSON.
  const bool is_json =
      trim(start).starts_with("{\"") || (extension.starts_with(".json") && trim(start).starts_with('{'));
  if (is_json && extension != ".csv" && extension != ".tsv") return Format::kJsonLines;
  if (options.format != Format::kAuto) return options.format;
  if (extension == ".jsonl" || extension == ".ndjson" || extension == ".json") return Format::kJsonLines;
  if (options.delimiter || extension == ".csv") return Format::kCsv;

  std::vector<std::string_view> lines;
  for_each_piece(start, "\n", [&](std::string_view line) {
    if (!trim(line).empty() && lines.size() < kLinesExamined) lines.push_back(line);
  });
  if (lines.empty()) return Format::kSlot;
  if (options.columns.empty() && looks_like_criteo(lines.front())) return Format::kCriteo;
  if (extension == ".tsv" || has_typed_names(lines.front())) return Format::kTsv;
  if (trim(lines.front()).starts_with('{') && trim(lines.front()).ends_with('}')) return Format::kJsonLines;
  if (lines.front().find('\x01') != std::string_view::npos || has_double_colons(lines.front())) return Format::kCsv;
  // A libsvm row may be only its label, or a comment.
  const auto telling = std::ranges::find_if(
      lines, [](std::string_view line) { return !line.starts_with('#') && !parse_number(trim(line)); });
  const std::string_view line = telling == lines.end() ? lines.front() : *telling;
  // Rows to be scored have no label, and only the job's slots tell them from slot text.
  const bool expects_libsvm = std::ranges::count(options.expected.all, kLibsvmSlot) > 0;
  if (looks_like_libsvm(line, 1) || (expects_libsvm && looks_like_libsvm("0 " + std::string(line), 1)))
    return Format::kLibsvm;
  if (looks_like_libsvm(line, 2)) return Format::kLibffm;
  if (looks_like_slots(lines.front())) return looks_like_feasigns(lines.front()) ? Format::kFeasign : Format::kSlot;
  if (lines.front().find('\t') != std::string_view::npos) return Format::kTsv;
  if (lines.front().find(',') != std::string_view::npos) return Format::kCsv;
  if (std::ranges::any_of(lines, looks_like_slots)) return Format::kSlot;
  if (std::ranges::any_of(lines,
                          [](std::string_view each) { return each.find_first_of(",;\t|") != std::string_view::npos; }))
    return Format::kCsv;
  throw DataError(
      "{}:{}: cannot tell the format from {}\n  set data.format to csv, tsv, criteo, slot, feasign, libsvm, libffm, "
      "multislot or jsonl; for text, give --model word2vec",
      shown(path), options.skip_lines + 1, quote(lines.front()));
}

}  // namespace rectool
