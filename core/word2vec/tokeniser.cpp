#include "core/word2vec/tokeniser.h"

#include "core/word2vec/table_check.h"
#include "core/word2vec/word_reader.h"

namespace rectool {
namespace {

// More parts at once would only take memory, since one thread merges them.
constexpr size_t kMaxPartsAtOnce = 32;

void require_id(std::string_view text, size_t size, const WordReader& reader, const CorpusConfig& config) {
  const std::optional<uint64_t> id = parse_canonical(text);
  if (id && *id < size) return;
  const std::string dictionary = shown(config.word_ids ? *config.word_ids : *config.word_counts);
  if (id) {
    throw DataError("{}: id {} is outside [0, {})\n  these files were not made with {}, or it is cut short",
                    reader.place(), *id, size, dictionary);
  }
  throw DataError("{}: {} is not an id in [0, {})\n  to read words, leave out {}", reader.place(), quote(text), size,
                  dictionary);
}

// A part of a file, with its words numbered apart from all others. Its lines count from the one in which it starts.
struct TextPart {
  std::string text;
  WordCounts words;
  std::vector<uint32_t> numbers;
  std::vector<uint32_t> numbers_in_all;  // by its own number
  uint64_t last_word_line = 0;
  uint64_t last_line = 0;
  std::exception_ptr failure;
};

// Threads count the words of their own parts. One thread then merges the counts, which takes a look for each different
// word of a part, and not for each word.
class FileTokeniser {
 public:
  FileTokeniser(const DataFile& file, const CorpusConfig& config, ThreadPool& pool, WordCounts& counts)
      : file_(file, config.delimiter), config_(config), pool_(pool), counts_(counts) {
    refuse_table(file.path(), file_.text_ahead(), config.delimiter);
  }

  // Gives the next few parts with their final numbers, or none at the end.
  std::vector<TextPart> next() {
    std::vector<TextPart> parts;
    while (parts.size() < std::min(2 * pool_.size(), kMaxPartsAtOnce)) {
      std::string text = file_.next_part();
      if (text.empty()) break;
      parts.push_back({std::move(text)});
    }
    pool_.parallel_for(parts.size(), [&](size_t i) {
      try {
        number_words(parts[i], 0);
      } catch (const DataError&) {
        parts[i].failure = std::current_exception();
      }
    });
    for (TextPart& part : parts) merge(part);
    pool_.parallel_for(parts.size(), [&](size_t i) {
      for (uint32_t& number : parts[i].numbers)
        number = parts[i].numbers_in_all[number & ~kLineStart] | (number & kLineStart);
    });
    return parts;
  }

 private:
  void number_words(TextPart& part, uint64_t first_line) const {
    WordReader reader(file_, part.text, first_line);
    uint64_t line = first_line;
    for (std::string_view word = reader.next(); !word.empty(); word = reader.next()) {
      if (config_.has_ids()) require_id(word, counts_.size(), reader, config_);
      part.numbers.push_back(part.words.add(word) | (reader.line() != line ? kLineStart : 0));
      line = reader.line();
    }
    part.last_word_line = line;
    part.last_line = reader.line();
  }

  void merge(TextPart& part) {
    if (part.failure) {
      // Only now is the line known that the error must name.
      number_words(part, line_);
      std::rethrow_exception(part.failure);
    }
    for (uint32_t number = 0; number < part.words.size(); ++number)
      part.numbers_in_all.push_back(add(part.words.word(number), part.words.count(number)));
    if (!part.numbers.empty()) {
      if (last_word_line_ != line_) part.numbers.front() |= kLineStart;
      last_word_line_ = line_ + part.last_word_line;
    }
    line_ += part.last_line;
  }

  uint32_t add(const std::string& word, uint64_t count) {
    if (!config_.has_ids()) return counts_.add(word, count);
    const auto id = static_cast<uint32_t>(key_of(word));
    if (!config_.word_counts) counts_.count(id) += count;
    return id;
  }

  WordFile file_;
  const CorpusConfig& config_;
  ThreadPool& pool_;
  WordCounts& counts_;
  uint64_t line_ = 1;  // in which the next part starts
  uint64_t last_word_line_ = 0;
};

}  // namespace

void tokenise(const DataFile& file, const CorpusConfig& config, ThreadPool& pool, WordCounts& counts,
              const std::function<void(std::span<const uint32_t>)>& take) {
  FileTokeniser tokeniser(file, config, pool, counts);
  for (std::vector<TextPart> parts = tokeniser.next(); !parts.empty(); parts = tokeniser.next()) {
    for (const TextPart& part : parts) take(part.numbers);
  }
}

}  // namespace rectool
