#include "core/word2vec/dictionary.h"

#include "core/data/files/listing.h"
#include "core/word2vec/word_reader.h"

namespace rectool {
namespace {

// Reads lines of the form "word number". The numbers become the counts.
WordCounts read_pairs(const Path& path, std::string_view what) {
  WordCounts pairs;
  read_word_lines(only_file(path), [&](const Names& words, const std::string& place) {
    const std::optional<uint64_t> number = words.size() == 2 ? parse_canonical(words[1]) : std::nullopt;
    if (!number) throw DataError("{}: expected a word and its {}, found {}", place, what, list_names(words, 4));
    const size_t before = pairs.size();
    if (pairs.add(words[0], *number) < before) throw DataError("{}: {} is listed twice", place, quote(words[0]));
  });
  if (pairs.size() == 0) throw DataError("{}: the dictionary is empty", shown(path));
  return pairs;
}

// The two dictionaries look alike, and no text has a word that comes 0 times, one that comes once, one twice, ...
WordCounts read_counts(const Path& path) {
  WordCounts counted = read_pairs(path, "count");
  std::vector<bool> taken(counted.size());
  for (uint32_t number = 0; number < counted.size(); ++number) {
    if (counted.count(number) >= taken.size() || taken[counted.count(number)]) return counted;
    taken[counted.count(number)] = true;
  }
  throw DataError("{}: the counts are 0 to {}, once each, so they are ids\n  give this file as data.word_ids",
                  shown(path), taken.size() - 1);
}

WordCounts read_ids(const Path& path) {
  const WordCounts listed = read_pairs(path, "id");
  std::vector<const std::string*> by_id(listed.size());
  for (uint32_t number = 0; number < listed.size(); ++number) {
    const uint64_t id = listed.count(number);
    if (id >= by_id.size() || by_id[id] != nullptr) {
      throw DataError(
          "{}: {} has id {}, and {} must have the ids 0 to {}, once each\n  a file of counts is data.word_counts",
          shown(path), quote(listed.word(number)), id, count_of(by_id.size(), "word"), by_id.size() - 1);
    }
    by_id[id] = &listed.word(number);
  }
  WordCounts words;
  for (const std::string* word : by_id) words.add(*word, 0);
  return words;
}

}  // namespace

WordCounts read_dictionaries(const CorpusConfig& config) {
  if (!config.word_ids) return read_counts(*config.word_counts);
  WordCounts words = read_ids(*config.word_ids);
  if (!config.word_counts) return words;

  const WordCounts counted = read_counts(*config.word_counts);
  const size_t listed = words.size();
  for (uint32_t number = 0; number < counted.size(); ++number) words.add(counted.word(number), counted.count(number));
  for (uint32_t id = 0; id < words.size(); ++id) {
    if (id < listed && counted.find(key_of(words.word(id))) != KeyIndex::kAbsent) continue;
    throw DataError("{}: {} is missing, though {} has it", shown(id < listed ? *config.word_counts : *config.word_ids),
                    quote(words.word(id)), shown(id < listed ? *config.word_ids : *config.word_counts));
  }
  return words;
}

}  // namespace rectool
