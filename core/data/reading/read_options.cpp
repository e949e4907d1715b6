#include "core/data/reading/read_options.h"

#include "core/data/files/encoding.h"
#include "core/data/reading/parser.h"

namespace rectool {
namespace {

constexpr size_t kMaxSkippedLines = 1000;
constexpr size_t kMaxDelimiterBytes = 16;

// A list of names, or a map from each to the number of columns that it has.
Names read_columns(Section& data) {
  const Node* given = data.peek("columns");
  if (given == nullptr || given->kind != Node::Kind::kMap) return data.has("columns") ? data.names("columns") : Names();
  Section counts = data.section("columns");
  Names columns;
  for (const Node& item : given->items) {
    columns.insert(columns.end(), counts.count(item.key, 1, {1, kMaxRowValues}), item.key);
    if (columns.size() > kMaxRowValues) data.fail("columns", "{}", Fields::too_many_values());
  }
  return columns;
}

std::optional<char> read_character(Section& data, std::string_view key) {
  const std::optional<std::string> text = data.text(key);
  if (!text) return std::nullopt;
  if (text == "none") return kNoCharacter;
  if (text->size() != 1 || std::ispunct(static_cast<unsigned char>(text->front())) == 0)
    data.fail(key, "expected one punctuation mark, or none, found {}", quote(*text));
  return text->front();
}

// A shell makes it hard to type a tab or Hive's \x01, so their escapes are understood too.
std::optional<std::string> read_delimiter(Section& data, const ReadOptions& options) {
  std::optional<std::string> delimiter = data.text("delimiter");
  if (!delimiter) return std::nullopt;
  if (options.format != Format::kAuto && options.format != Format::kCsv)
    data.fail("delimiter", "applies only to the csv format");
  if (delimiter == "\\t") delimiter = "\t";
  if (delimiter == "\\x01" || delimiter == "\\001" || delimiter == "\\u0001") delimiter = "\x01";
  const std::string refused{'\n', '\r', '\0', options.quote.value_or('"'), options.escape.value_or(kNoCharacter)};
  if (delimiter->size() > kMaxDelimiterBytes || delimiter->find_first_of(refused) != std::string::npos) {
    data.fail("delimiter",
              "expected up to {} characters, such as \";\" or \"::\", without a quote or a line break, found {}",
              kMaxDelimiterBytes, quote(*delimiter));
  }
  return delimiter;
}

std::optional<std::string> read_encoding(Section& data) {
  const std::optional<std::string> encoding = data.text("encoding");
  const std::string name = lower_case(encoding.value_or("utf-8"));
  if (name == "utf-8" || name == "utf8" || name == "utf-8-sig") return std::nullopt;
  if (!is_known_encoding(name))
    data.fail("encoding", "unknown encoding {}\n  `iconv --list` shows the known ones", quote(name));
  return name;
}

}  // namespace

ReadOptions read_reading_options(Section& data) {
  ReadOptions options{
      .format = static_cast<Format>(data.choose("format", {kFormatNames.begin(), kFormatNames.end()}, "auto"))};
  options.encoding = read_encoding(data);
  options.quote = read_character(data, "quote");
  options.escape = read_character(data, "escape");
  // Spark's users set the escape to the quote, to get the doubled quotes of RFC 4180.
  if (options.escape == options.quote.value_or('"')) options.escape = kNoCharacter;
  options.delimiter = read_delimiter(data, options);
  const bool delimited =
      options.format == Format::kAuto || options.format == Format::kCsv || options.format == Format::kTsv;
  for (const char* key : {"quote", "escape", "decimal"}) {
    if (!delimited && data.has(key)) data.fail(key, "applies only to the csv and tsv formats");
  }
  if (data.has("decimal")) {
    options.decimal = data.choose("decimal", {".", ","}) == 0 ? '.' : ',';
  }
  options.skip_lines = data.count("skip_lines", {0, kMaxSkippedLines}).value_or(0);
  options.columns = read_columns(data);
  if (options.format == Format::kMultislot) {
    data.require("columns", "multislot data has no names, so list them in its order");
  } else if (!delimited && !options.columns.empty()) {
    data.fail("columns", "applies only to the csv, tsv and multislot formats");
  }
  return options;
}

}  // namespace rectool
