#include "core/word2vec/block_planner.h"

#include <numeric>

namespace rectool {

BlockPlanner::BlockPlanner(const Corpus& corpus, const Word2vecConfig& config, size_t most_strands, ThreadPool& pool)
    : corpus_(corpus),
      config_(config),
      most_strands_(most_strands),
      pool_(pool),
      subsampler_(corpus.vocabulary()->counts, config.subsample),
      noise_(corpus.vocabulary()->counts) {}

// A word is the input of as many pairs as a window has on average. It is the output of those of its own window, and of
// each window that draws it as a negative.
RowFrequencies BlockPlanner::row_frequencies() const {
  const std::span<const uint64_t> counts = corpus_.vocabulary()->counts;
  double words = 0;
  double noise = 0;
  for (const uint64_t count : counts) {
    words += static_cast<double>(count);
    noise += NoiseSampler::weight_of(count);
  }
  const auto pairs = static_cast<double>(config_.window + 1);
  const double negatives = static_cast<double>(config_.negatives) * share_kept();
  RowFrequencies frequencies(2);
  for (uint32_t word = 0; word < counts.size(); ++word) {
    const double kept = static_cast<double>(counts[word]) / words * subsampler_.chance_of(word);
    frequencies[kInputTable].push_back(pairs * kept * static_cast<double>(1 + config_.negatives));
    frequencies[kOutputTable].push_back(pairs * (kept + negatives * NoiseSampler::weight_of(counts[word]) / noise));
  }
  return frequencies;
}

void BlockPlanner::start_epoch(uint64_t seed) {
  seed_ = seed;
  const uint64_t whole_pieces = corpus_.size() / kPieceWords;
  if (!config_.corpus.shuffle || whole_pieces == 0) return;
  // A stride near the golden section spreads every run of pieces over the text.
  Random random(seed);
  stride_ =
      static_cast<uint64_t>(static_cast<double>(whole_pieces) * (1 / std::numbers::phi + random.symmetric(0.01F)));
  while (std::gcd(stride_, whole_pieces) != 1) ++stride_;
  shift_ = random.below(whole_pieces);
}

// The short piece at the end stays there.
uint64_t BlockPlanner::place_in_corpus(uint64_t position) const {
  const uint64_t whole_pieces = corpus_.size() / kPieceWords;
  const uint64_t nth = position / kPieceWords;
  if (nth >= whole_pieces) return position;
  const auto piece = static_cast<uint64_t>((__uint128_t{nth} * stride_ + shift_) % whole_pieces);
  return piece * kPieceWords + position % kPieceWords;
}

const WordBlock& BlockPlanner::plan(uint64_t first, uint64_t end) {
  const uint64_t first_piece = first / kPieceWords;
  pieces_.resize(first < end ? ceil_div(end, kPieceWords) - first_piece : 0);
  pool_.parallel_for(pieces_.size(), [&](size_t i) {
    const uint64_t start = (first_piece + i) * kPieceWords;
    subsample(std::max(first, start), std::min(end, start + kPieceWords), pieces_[i]);
  });

  size_t kept = 0;
  for (Piece& piece : pieces_) piece.offset = std::exchange(kept, kept + piece.kept.size());
  block_.words.resize(kept);
  block_.reaches.resize(kept);
  // Strands share their negatives, so they must come from different parts of the text.
  constexpr size_t kShortestStrand = kPieceWords / 2;
  block_.strand_length = ceil_div(kept, std::clamp<size_t>(kept / kShortestStrand, 1, most_strands_));
  block_.noise.resize(block_.strand_length * config_.negatives);
  pool_.parallel_for(pieces_.size(), [&](size_t i) { draw_windows(pieces_[i]); });
  block_.pairs = 0;
  for (const Piece& piece : pieces_) block_.pairs += piece.pairs;
  return block_;
}

// It does not branch on the draw, which no processor could predict.
void BlockPlanner::subsample(uint64_t first, uint64_t end, Piece& piece) const {
  piece.kept.resize(end - first);
  corpus_.read(place_in_corpus(first), piece.kept);
  Random random(substream(seed_, first));
  size_t count = 0;
  uint32_t line_start = 0;  // passes from a word that is dropped to the next
  for (const uint32_t id : piece.kept) {
    const uint32_t word = id & ~kLineStart;
    const uint32_t keeps = word != Corpus::kRare && subsampler_.keeps(word, random.next()) ? 1 : 0;
    line_start |= id & kLineStart;
    piece.kept[count] = word | line_start;
    count += keeps;
    line_start *= 1 - keeps;
  }
  piece.kept.resize(count);
  piece.random = random;
}

void BlockPlanner::draw_windows(Piece& piece) {
  Random random = piece.random;
  const std::span<const uint32_t> kept = piece.kept;
  uint64_t pairs = 0;
  for (size_t start = 0, end = 0; start < kept.size(); start = end) {
    for (++end; end < kept.size() && (kept[end] & kLineStart) == 0;) ++end;
    for (size_t at = start; at < end; ++at) {
      const size_t reach = 1 + random.below(config_.window);
      const SkipGram::Reach cut{static_cast<uint8_t>(std::min(reach, at - start)),
                                static_cast<uint8_t>(std::min(reach, end - 1 - at))};
      block_.words[piece.offset + at] = kept[at] & ~kLineStart;
      block_.reaches[piece.offset + at] = cut;
      pairs += cut.before + cut.after;
    }
  }
  piece.pairs = pairs;
  // Only the first strand draws negatives.
  const size_t first = std::min(piece.offset, block_.strand_length) * config_.negatives;
  const size_t end = std::min(piece.offset + kept.size(), block_.strand_length) * config_.negatives;
  for (size_t i = first; i < end; ++i) block_.noise[i] = noise_.draw(random.next());
}

}  // namespace rectool
