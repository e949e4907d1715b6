#pragma once

#include <deque>

#include "core/data/key_index.h"
#include "core/data/schema.h"
#include "core/train/collective.h"

namespace rectool {

// The different words of a text, numbered in order of arrival, and how often each has come. As in a table, a word is
// known by its key.
class WordCounts {
 public:
  static constexpr uint32_t kMaxWords = (1U << 31) - 1;

  // Returns the word's number.
  uint32_t add(std::string_view word, uint64_t count = 1) {
    const Key key = key_of(word);
    uint32_t number = find(key);
    if (number == KeyIndex::kAbsent) number = insert(key, word);
    entries_[number].count += count;
    return number;
  }
  uint32_t find(Key key) const {
    return index_.find(key, [&](uint32_t number) { return entries_[number].key == key; });
  }

  size_t size() const { return entries_.size(); }
  const std::string& word(uint32_t number) const { return words_[number]; }
  uint64_t& count(uint32_t number) { return entries_[number].count; }
  uint64_t count(uint32_t number) const { return entries_[number].count; }

  // Adds the other workers' counts, which leaves the numbers as they are. All call it together.
  void add_others(Collective& group);
  // The numbers of the words that came at least so often: the commonest first, and ties in the order of their bytes.
  std::vector<uint32_t> commonest(uint64_t min_count) const;

 private:
  struct Entry {
    Key key;
    uint64_t count;
  };

  uint32_t insert(Key key, std::string_view word);

  KeyIndex index_;
  std::vector<Entry> entries_;
  std::deque<std::string> words_;
};

}  // namespace rectool
