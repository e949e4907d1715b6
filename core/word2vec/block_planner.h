#pragma once

#include "core/params/store.h"
#include "core/word2vec/corpus.h"
#include "core/word2vec/sampling.h"
#include "kernels/random.h"
#include "kernels/thread_pool.h"

namespace rectool {

// A stretch of the corpus with all its random draws made: the arrays of a SkipGram.
struct WordBlock {
  std::vector<uint32_t> words;  // those that subsampling kept
  std::vector<SkipGram::Reach> reaches;
  std::vector<uint32_t> noise;
  size_t strand_length = 0;
  uint64_t pairs = 0;  // of a centre and a context
};

// An epoch takes the corpus in pieces, shuffled or in order. A window ends with its line, its piece or its block.
// The draws depend only on the seed and the place, so any threads make the same block.
class BlockPlanner {
 public:
  static constexpr size_t kPieceWords = 8192;

  // The arguments must outlive the planner. A short block has fewer strands than `most_strands`.
  BlockPlanner(const Corpus& corpus, const Word2vecConfig& config, size_t most_strands, ThreadPool& pool);

  double share_kept() const { return subsampler_.share_kept(); }
  // Gives how often each row of the two tables is updated for a word of the text.
  RowFrequencies row_frequencies() const;
  void start_epoch(uint64_t seed);
  // The words from `first` to `end` of the epoch. Valid until the next call.
  const WordBlock& plan(uint64_t first, uint64_t end);

 private:
  struct Piece {
    Random random{0};
    std::vector<uint32_t> kept;  // with kLineStart
    size_t offset = 0;           // in the block
    uint64_t pairs = 0;
  };

  uint64_t place_in_corpus(uint64_t position) const;
  void subsample(uint64_t first, uint64_t end, Piece& piece) const;
  void draw_windows(Piece& piece);

  const Corpus& corpus_;
  const Word2vecConfig& config_;
  size_t most_strands_;
  ThreadPool& pool_;
  Subsampler subsampler_;
  NoiseSampler noise_;

  uint64_t seed_ = 0;
  // The nth piece of the epoch is piece (n * stride + shift) mod count, which needs no memory.
  uint64_t stride_ = 1;
  uint64_t shift_ = 0;
  std::vector<Piece> pieces_;
  WordBlock block_;
};

}  // namespace rectool
