#pragma once

#include "core/config/scope.h"
#include "core/params/layout.h"
#include "core/train/cluster_config.h"
#include "core/train/train_config.h"

namespace rectool {

// The tables of a word2vec model. The first has the vectors that people use.
enum : size_t { kInputTable, kOutputTable };

// word2vec's `data` section. With a dictionary, the files hold ids and not words.
struct CorpusConfig {
  std::vector<Path> patterns;
  std::optional<Path> word_counts;  // "word count" lines, each numbered by its place
  std::optional<Path> word_ids;     // "word id" lines
  std::optional<char> delimiter;    // separates words, as white space does
  bool shuffle = true;

  bool has_ids() const { return word_counts || word_ids; }
};

struct Word2vecConfig {
  CorpusConfig corpus;
  size_t dim = 0;
  size_t window = 0;
  size_t negatives = 0;
  double subsample = 0;
  uint64_t min_count = 0;
  double lr = 0;
  std::optional<size_t> block_words;  // train.batch_size; by default it follows the corpus and the cluster

  Layout layout() const;
};

// Reads the `data`, `model`, `train` and `cluster` sections.
Word2vecConfig read_word2vec_config(Section& root, TrainConfig& train, ClusterConfig& cluster);

ScopeRules word2vec_scopes();

}  // namespace rectool
