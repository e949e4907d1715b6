#pragma once

#include "core/base/log.h"
#include "core/data/files/data_file.h"
#include "core/word2vec/config.h"
#include "core/word2vec/tokeniser.h"

namespace rectool {

// A text, read once into a temporary file of four bytes a word. Memory follows its different words, not its length.
class Corpus {
 public:
  static constexpr uint32_t kRare = kLineStart - 1;  // the id of all words outside the vocabulary

  // All workers make theirs together. Unless they share the rows, each holds the words of its own files; the
  // vocabulary is always the job's. A text that nothing can be learnt from is a DataError.
  Corpus(const Word2vecConfig& config, DataFiles files, DataSplit split, Collective& group, ThreadPool& pool, Log& log);

  const DataFiles& files() const { return files_; }
  const std::shared_ptr<const Vocabulary>& vocabulary() const { return vocabulary_; }
  // Counts the words of the text, including the rare ones.
  uint64_t size() const { return size_; }
  uint64_t job_size() const { return job_size_; }
  std::string describe() const;

  // Any number of threads may call it.
  void read(uint64_t first, std::span<uint32_t> ids) const;

 private:
  void choose_vocabulary(const WordCounts& counts, uint64_t min_count, Log& log);

  DataFiles files_;
  File numbers_ = File::temporary();  // each word's number in order of arrival: its id is not known until the end
  std::vector<uint32_t> ids_;         // by that number
  std::shared_ptr<const Vocabulary> vocabulary_;
  uint64_t size_ = 0;
  uint64_t job_size_ = 0;
};

}  // namespace rectool
