#include "core/word2vec/word_counts.h"

#include <numeric>

#include "core/base/machine.h"
#include "kernels/matrix.h"

namespace rectool {
namespace {

constexpr size_t kWordsPerMemoryCheck = size_t{1} << 20;
constexpr double kBytesPerWord = 128;

}  // namespace

uint32_t WordCounts::insert(Key key, std::string_view word) {
  if (size() == kMaxWords)
    throw DataError("the text has more than the limit of {}", count_of(size(), "different word"));
  if (size() % kWordsPerMemoryCheck == kWordsPerMemoryCheck - 1) {
    require_memory(kBytesPerWord * kWordsPerMemoryCheck + static_cast<double>(size() * sizeof(Entry)),
                   fmt::format("counting more than {}", count_of(size(), "different word")),
                   "split punctuation from the words, or remove unique tokens such as addresses");
  }
  index_.insert(key, size());
  entries_.push_back({key, 0});
  words_.emplace_back(word);
  return size() - 1;
}

void WordCounts::add_others(Collective& group) {
  const std::vector<Entry> own = entries_;
  group.gather_items(
      own.size(), [&](size_t number, ByteWriter& writer) { writer.put(own[number].count).put_array(words_[number]); },
      [&](ByteReader& reader) {
        const auto count = reader.get<uint64_t>();
        add(reader.get_text(), count);
      });
}

std::vector<uint32_t> WordCounts::commonest(uint64_t min_count) const {
  std::vector<uint32_t> numbers;
  for (uint32_t number = 0; number < size(); ++number) {
    if (count(number) >= min_count) numbers.push_back(number);
  }
  std::ranges::sort(
      numbers, [&](uint32_t a, uint32_t b) { return count(a) != count(b) ? count(a) > count(b) : word(a) < word(b); });
  return numbers;
}

}  // namespace rectool
