#include "core/retrieval/negative_sampler.h"

#include <cmath>

namespace rectool {

NegativeSampler::NegativeSampler(const Histories& histories, size_t count) {
  const auto weight_of = [&](uint32_t item) { return std::sqrt(static_cast<double>(histories.count(item))); };
  double total = 0;
  for (uint32_t item = 0; item < histories.items(); ++item) {
    if (histories.count(item) > 0) items_.push_back(item);
    total += weight_of(item);
  }
  std::ranges::stable_sort(items_, std::greater(), [&](uint32_t item) { return histories.count(item); });
  if (items_.size() <= count) certain_ = items_.size();
  for (; certain_ < items_.size() && weight_of(items_[certain_]) * static_cast<double>(count - certain_) >= total;
       ++certain_)
    total -= weight_of(items_[certain_]);
  if (certain_ == items_.size()) return;

  draws_ = count - certain_;
  double sum = 0;
  for (const uint32_t item : std::span(items_).subspan(certain_)) {
    sum += weight_of(item) * static_cast<double>(draws_) / total;
    cumulative_.push_back(sum);
  }
}

// Each draw has its own stretch of the items, which gives a steadier estimate than independent draws would.
Negatives NegativeSampler::draw(uint64_t seed) const {
  Negatives negatives{{items_.begin(), items_.begin() + static_cast<ptrdiff_t>(certain_)},
                      std::vector<float>(certain_)};
  Random random(seed);
  for (size_t stretch = 0; stretch < draws_; ++stretch) {
    const double point = static_cast<double>(stretch) + random.uniform();
    const size_t place = std::upper_bound(cumulative_.begin(), cumulative_.end() - 1, point) - cumulative_.begin();
    const uint32_t item = items_[certain_ + place];
    // An item that lies across two stretches can be drawn in both.
    if (stretch > 0 && negatives.items.back() == item) {
      negatives.log_weights.back() += std::log(2.0F);
      continue;
    }
    const double expected_draws = cumulative_[place] - (place > 0 ? cumulative_[place - 1] : 0);
    negatives.items.push_back(item);
    negatives.log_weights.push_back(static_cast<float>(-std::log(expected_draws)));
  }
  return negatives;
}

}  // namespace rectool
