#pragma once

#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

// The two distributions of Mikolov et al. (2013), from the counts of a vocabulary.
namespace rectool {

// Keeps a word of frequency f with probability (sqrt(f / t) + 1) t / f, as the original program and gensim do.
class Subsampler {
 public:
  // A `threshold` t of 0 keeps all.
  Subsampler(std::span<const uint64_t> counts, double threshold);

  bool keeps(uint32_t word, uint64_t random_bits) const { return random_bits >> 32 <= limits_[word]; }
  double chance_of(uint32_t word) const { return static_cast<double>(limits_[word]) / UINT32_MAX; }
  // Gives the expected share of the vocabulary's words in the text that subsampling keeps.
  double share_kept() const { return share_kept_; }

 private:
  std::vector<uint32_t> limits_;
  double share_kept_ = 0;
};

// Draws words in proportion to count^0.75, in constant time, from an alias table (Vose 1991).
class NoiseSampler {
 public:
  explicit NoiseSampler(std::span<const uint64_t> counts);

  static double weight_of(uint64_t count) { return std::pow(static_cast<double>(count), 0.75); }

  uint32_t draw(uint64_t random_bits) const {
    // What the choice of a column leaves of the bits is uniform again.
    const __uint128_t scaled = __uint128_t{random_bits} * columns_.size();
    const auto word = static_cast<uint32_t>(scaled >> 64);
    const uint32_t alias = columns_[word].alias;
    return static_cast<uint32_t>(scaled >> 32) < columns_[word].limit ? word : alias;
  }

 private:
  struct Column {
    uint32_t limit;
    uint32_t alias;
  };

  std::vector<Column> columns_;
};

}  // namespace rectool
