#include "core/data/text/slot_scanner.h"

namespace rectool {
namespace {

// A record of this size cannot reach the limit on a row's values, so they need no counting.
constexpr size_t kLongestScanned = kMaxRowValues;
constexpr size_t kPaddingBytes = 32;

uint64_t word_at(const char* text) {
  uint64_t word = 0;
  std::memcpy(&word, text, sizeof word);
  return word;
}

// Counts the bytes before the word's first space, which are all eight if it has none.
size_t bytes_before_space(uint64_t word) {
  const uint64_t zeros = word ^ kEachByte * ' ';
  return std::countr_zero((zeros - kEachByte) & ~zeros & kEachByte * 0x80) / 8;
}

}  // namespace

SlotScanner::SlotScanner(const Dataset& dataset, RowWriter& writer)
    : dataset_(dataset), writer_(writer), prefixes_(dataset.columns.all().size() + 1) {
  const auto ends_name = [](unsigned char c) { return c <= ' ' || c == ':'; };
  for (size_t index = 0; index + 1 < prefixes_.size(); ++index) {
    const Column& column = dataset.columns.all()[index];
    if (column.name.empty() || column.name.size() >= kNameBytes || std::ranges::any_of(column.name, ends_name))
      continue;
    Prefix& prefix = prefixes_[index];
    prefix = {.bytes = {},
              .size = static_cast<uint32_t>(column.name.size() + 1),
              .column = static_cast<uint32_t>(index),
              .usual = usual_for(dataset, column)};
    std::memcpy(prefix.bytes.data(), (column.name + ":").data(), prefix.size);
    std::memset(prefix.mask.data(), 0xff, prefix.size);
  }
  for (Prefix& prefix : prefixes_) prefix.followers.fill(&prefix);
}

bool SlotScanner::Prefix::starts(const char* text) const {
  return (((word_at(text) & mask[0]) ^ bytes[0]) | ((word_at(text + 8) & mask[1]) ^ bytes[1])) == 0;
}

// Gives the prefix that starts the token, if the likelier follower does not. It is null if there is none.
[[gnu::noinline]] SlotScanner::Prefix* SlotScanner::find_follower(Prefix& previous, const char* token) {
  if (previous.followers[1]->starts(token)) return previous.followers[1];
  const std::string_view start(token, kNameBytes);
  const uint32_t column = dataset_.columns.index_of(start.substr(0, start.find(':')));
  if (column == Columns::kNoColumn || !prefixes_[column].starts(token)) return nullptr;
  // The numbers of a vector repeat its name, so it stays its own likelier follower.
  const bool repeats =
      previous.usual == Usual::kNumber && dataset_.schema.dense[dataset_.columns.all()[previous.column].index].dim > 1;
  if (!repeats) previous.followers[1] = previous.followers[0];
  previous.followers[repeats ? 1 : 0] = &prefixes_[column];
  return &prefixes_[column];
}

[[gnu::noinline]] bool SlotScanner::try_add_class(const Column& column, std::string_view text) {
  if (!DigitWord(text).all_digits()) return false;
  const std::optional<double> index =
      parse_label(dataset_.schema.labels[column.index], dataset_.label_styles[column.index], text);
  if (index) writer_.add_class(column, static_cast<size_t>(*index));
  return index.has_value();
}

[[gnu::flatten]] size_t SlotScanner::scan(std::string_view record) {
  if (record.size() > kLongestScanned) return 0;
  if (padded_.size() < record.size() + kPaddingBytes) padded_.resize(2 * record.size() + kPaddingBytes);
  char* const start = padded_.data();
  char* const end = start + record.copy(start, record.size());
  std::memset(end, ' ', kPaddingBytes);

  RowWriter& writer = writer_;
  Prefix* prefix = &prefixes_.back();
  const char* token = start;
  while (token < end) {
    prefix = prefix->followers[0]->starts(token) ? prefix->followers[0] : find_follower(*prefix, token);
    if (prefix == nullptr) break;
    const char* const value = token + prefix->size;
    const uint64_t word = word_at(value);
    const std::string_view text(value, bytes_before_space(word));
    if (text.empty() || value[text.size()] != ' ') break;
    const bool added = prefix->usual == Usual::kClass
                           ? try_add_class(dataset_.columns.all()[prefix->column], text)
                           : try_add_usual(writer, prefix->column, prefix->usual, text, DigitWord(word, text.size()));
    if (!added) break;
    token = value + text.size() + 1;
  }
  return std::min<size_t>(token - start, record.size());
}

}  // namespace rectool
