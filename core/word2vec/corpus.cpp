#include "core/word2vec/corpus.h"

#include <numeric>

#include "core/word2vec/dictionary.h"

namespace rectool {

Corpus::Corpus(const Word2vecConfig& config, DataFiles files, DataSplit split, Collective& group, ThreadPool& pool,
               Log& log)
    : files_(std::move(files)) {
  WordCounts counts = config.corpus.has_ids() ? read_dictionaries(config.corpus) : WordCounts();
  const bool assigned = split == DataSplit::kFiles;
  for (size_t file = assigned ? group.rank() : 0; file < files_.size(); file += assigned ? group.size() : 1) {
    tokenise(files_[file], config.corpus, pool, counts, [&](std::span<const uint32_t> numbers) {
      numbers_.write_at(size_ * sizeof(uint32_t), numbers);
      size_ += numbers.size();
    });
  }
  job_size_ = size_;
  if (split != DataSplit::kRows) {
    const std::vector<uint64_t> sizes = group.gather_values(size_);
    job_size_ = std::accumulate(sizes.begin(), sizes.end(), uint64_t{0});
    if (!config.corpus.word_counts) counts.add_others(group);
  }
  choose_vocabulary(counts, config.min_count, log);
}

void Corpus::choose_vocabulary(const WordCounts& counts, uint64_t min_count, Log& log) {
  const std::string name = shown(files_.front()) + (files_.size() > 1 ? " and the files after it" : "");
  if (job_size_ == 0) throw DataError("{}: nothing to train on: the text has 0 words", name);
  const std::vector<uint32_t> chosen = counts.commonest(min_count);
  if (chosen.empty()) {
    const uint32_t top = counts.commonest(0).front();
    throw DataError(
        "{}: no word reaches model.min_count ({}): of {}, {} different, the commonest is {} with {}\n  lower "
        "model.min_count or give more text; if words are not separated by spaces, set data.delimiter",
        name, min_count, count_of(job_size_, "word"), with_commas(counts.size()), quote(counts.word(top)),
        counts.count(top));
  }
  if (chosen.size() == 1) {
    throw DataError(
        "{}: the vocabulary has 1 word, {} ({} of {}), and negative sampling needs another\n  give more varied text{}",
        name, quote(counts.word(chosen.front())), with_commas(counts.count(chosen.front())),
        count_of(job_size_, "word"), counts.size() > 1 ? ", or lower model.min_count" : "");
  }

  Vocabulary vocabulary;
  ids_.assign(counts.size(), kRare);
  for (const uint32_t number : chosen) {
    ids_[number] = vocabulary.words.size();
    vocabulary.words.push_back(counts.word(number));
    vocabulary.counts.push_back(counts.count(number));
  }
  if (const auto bad = std::ranges::find_if_not(vocabulary.words, is_utf8); bad != vocabulary.words.end()) {
    log.warn("not_utf8",
             "some words are not UTF-8, such as {}, and `export` writes them so; convert the text with iconv",
             quote(*bad));
  }
  vocabulary_ = std::make_shared<const Vocabulary>(std::move(vocabulary));
}

std::string Corpus::describe() const {
  return fmt::format("{}, {} different, of which {} are in the vocabulary", count_of(job_size_, "word"),
                     with_commas(ids_.size()), with_commas(vocabulary_->words.size()));
}

void Corpus::read(uint64_t first, std::span<uint32_t> ids) const {
  numbers_.read_at(first * sizeof(uint32_t), ids);
  for (uint32_t& id : ids) id = ids_.at(id & ~kLineStart) | (id & kLineStart);
}

}  // namespace rectool
