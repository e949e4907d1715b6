#include "core/word2vec/sampling.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace rectool {
namespace {

uint32_t as_limit(double probability) { return static_cast<uint32_t>(std::clamp(probability, 0.0, 1.0) * UINT32_MAX); }

}  // namespace

Subsampler::Subsampler(std::span<const uint64_t> counts, double threshold) {
  const double total = std::accumulate(counts.begin(), counts.end(), 0.0);
  for (const uint64_t count : counts) {
    const double frequency = static_cast<double>(count) / total;
    const double ratio = threshold / frequency;
    const double probability = threshold == 0 ? 1 : std::min(1.0, std::sqrt(ratio) + ratio);
    limits_.push_back(as_limit(probability));
    share_kept_ += frequency * probability;
  }
}

NoiseSampler::NoiseSampler(std::span<const uint64_t> counts) {
  std::vector<double> heights;
  for (const uint64_t count : counts) heights.push_back(weight_of(count));
  const double mean = std::accumulate(heights.begin(), heights.end(), 0.0) / static_cast<double>(heights.size());
  std::vector<uint32_t> low;
  std::vector<uint32_t> high;
  for (uint32_t word = 0; word < heights.size(); ++word) {
    columns_.push_back({UINT32_MAX, word});
    ((heights[word] /= mean) < 1 ? low : high).push_back(word);
  }
  // A high column fills up a low one, and may become low itself.
  while (!low.empty() && !high.empty()) {
    const uint32_t filled = low.back();
    const uint32_t giver = high.back();
    low.pop_back();
    columns_[filled] = {as_limit(heights[filled]), giver};
    if ((heights[giver] -= 1 - heights[filled]) >= 1) continue;
    high.pop_back();
    low.push_back(giver);
  }
}

}  // namespace rectool
