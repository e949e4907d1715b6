#pragma once

#include "core/retrieval/top_k.h"
#include "core/train/collective.h"
#include "eval/metrics/eval_config.h"

namespace rectool {

// The metrics of some users' lists. Gains are binary, and each user counts alike.
class ListMetrics {
 public:
  // Coverage is the share of the `eligible` items that are in some list.
  ListMetrics(const ListEvalConfig& config, const std::vector<bool>& is_eligible);

  // The targets are different and sorted, and there is at least one.
  void add(const Hits& list, std::span<const uint32_t> targets);
  // `other` must have been made with the same arguments.
  void merge(const ListMetrics& other);
  // All workers call it together, and then each has the lists of all.
  void gather(Collective& group);

  uint64_t users() const { return users_; }
  // Without users the metrics are undefined, for that reason.
  MetricValues report(std::string_view reason) const;

 private:
  // All metrics but the coverage are means.
  using Sums = std::array<double, ListEvalConfig::kMetrics.size() - 1>;

  const ListEvalConfig& config_;
  size_t eligible_;
  uint64_t users_ = 0;
  std::vector<Sums> sums_;            // by length
  std::vector<uint32_t> best_ranks_;  // by item, from 0
};

}  // namespace rectool
