#include "core/retrieval/baselines.h"

#include <map>

namespace rectool {
namespace {

Hits own_items(std::span<const Visit> history, const ListOptions& options) {
  std::map<uint32_t, size_t> places;
  Hits own;
  for (auto visit = history.rbegin(); visit != history.rend(); ++visit) {
    if (!options.is_eligible[visit->item]) continue;
    const auto [place, is_new] = places.emplace(visit->item, own.size());
    if (is_new) own.push_back({visit->item});
    ++own[place->second].score;
  }
  std::ranges::stable_sort(own, std::greater(), &Hit::score);
  own.resize(std::min(own.size(), options.top));
  return own;
}

}  // namespace

Baselines::Baselines(const Histories& histories) {
  std::vector<float> counts;
  for (uint32_t item = 0; item < histories.items(); ++item) counts.push_back(static_cast<float>(histories.count(item)));
  BestItems all(counts.size(), {});
  all.add(0, counts);
  popular_ = all.take();
  for (const Hit& hit : popular_)
    recent_.push_back({hit.item, static_cast<float>(histories.popularity(hit.item, histories.end())[1])});
  std::ranges::stable_sort(recent_, std::greater(), &Hit::score);
}

Hits Baselines::list(Kind kind, std::span<const Visit> history, const ListOptions& options) const {
  Hits hits = kind == Kind::kRepeat && !options.drops_seen ? own_items(history, options) : Hits();
  std::vector<uint32_t> left_out;
  if (kind == Kind::kRepeat || options.drops_seen)
    std::ranges::transform(history, std::back_inserter(left_out), &Visit::item);
  std::ranges::sort(left_out);
  for (const Hit& hit : kind == Kind::kRecent ? recent_ : popular_) {
    if (hits.size() == options.top) break;
    if (options.is_eligible[hit.item] && !std::ranges::binary_search(left_out, hit.item)) hits.push_back(hit);
  }
  return hits;
}

}  // namespace rectool
