#include "eval/lists/list_metrics.h"

#include <cmath>

namespace rectool {

ListMetrics::ListMetrics(const ListEvalConfig& config, const std::vector<bool>& is_eligible)
    : config_(config),
      eligible_(std::ranges::count(is_eligible, true)),
      sums_(config.lengths.size()),
      best_ranks_(is_eligible.size(), UINT32_MAX) {}

void ListMetrics::add(const Hits& list, std::span<const uint32_t> targets) {
  const auto discount = [](size_t rank) { return 1 / std::log2(static_cast<double>(rank) + 2); };
  ++users_;
  std::vector<uint32_t> found;
  for (uint32_t rank = 0; rank < list.size(); ++rank) {
    best_ranks_[list[rank].item] = std::min(best_ranks_[list[rank].item], rank);
    if (std::ranges::binary_search(targets, list[rank].item)) found.push_back(rank);
  }
  for (size_t i = 0; i < sums_.size(); ++i) {
    const size_t length = config_.lengths[i];
    const size_t hits = std::ranges::lower_bound(found, length) - found.begin();
    if (hits == 0) continue;
    double gain = 0;
    double ideal = 0;
    for (const uint32_t rank : std::span(found).first(hits)) gain += discount(rank);
    for (size_t rank = 0; rank < std::min(length, targets.size()); ++rank) ideal += discount(rank);
    const Sums terms{static_cast<double>(hits) / static_cast<double>(targets.size()), gain / ideal, 1,
                     1.0 / (found.front() + 1)};
    std::ranges::transform(sums_[i], terms, sums_[i].begin(), std::plus());
  }
}

void ListMetrics::merge(const ListMetrics& other) {
  users_ += other.users_;
  for (size_t i = 0; i < sums_.size(); ++i)
    std::ranges::transform(sums_[i], other.sums_[i], sums_[i].begin(), std::plus());
  std::ranges::transform(best_ranks_, other.best_ranks_, best_ranks_.begin(), std::ranges::min);
}

void ListMetrics::gather(Collective& group) {
  if (group.size() == 1) return;
  using Listed = std::array<uint32_t, 2>;  // an item and its best rank
  std::vector<Listed> listed;
  for (uint32_t item = 0; item < best_ranks_.size(); ++item) {
    if (best_ranks_[item] != UINT32_MAX) listed.push_back({item, best_ranks_[item]});
  }
  const Collective::Parts parts = group.gather(ByteWriter().put(users_).put_array(sums_).put_array(listed).take());
  users_ = 0;
  std::ranges::fill(sums_, Sums());
  for (const std::string& part : parts) {
    ByteReader reader(part);
    users_ += reader.get<uint64_t>();
    reader.expect_length(sums_.size());
    for (Sums& sums : sums_) std::ranges::transform(sums, reader.get<Sums>(), sums.begin(), std::plus());
    for (const auto& [item, rank] : reader.get_array<std::vector<Listed>>())
      best_ranks_.at(item) = std::min(best_ranks_.at(item), rank);
  }
}

MetricValues ListMetrics::report(std::string_view reason) const {
  MetricValues metrics = config_.metrics();
  if (users_ == 0) {
    for (MetricValue& metric : metrics) metric.reason = reason;
    return metrics;
  }
  auto metric = metrics.begin();
  for (size_t i = 0; i < sums_.size(); ++i) {
    for (const double sum : sums_[i]) metric++->value = sum / static_cast<double>(users_);
    const auto covered = std::ranges::count_if(best_ranks_, [&](uint32_t rank) { return rank < config_.lengths[i]; });
    metric++->value = static_cast<double>(covered) / static_cast<double>(std::max<size_t>(eligible_, 1));
  }
  return metrics;
}

}  // namespace rectool
