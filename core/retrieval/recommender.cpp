#include "core/retrieval/recommender.h"

#include <cmath>
#include <numeric>

#include "core/retrieval/repeats.h"

namespace rectool {
namespace {

constexpr size_t kRowsPerPass = 2048;
// A tower with sequences holds several vectors for each entry of each history.
constexpr size_t kEntriesPerPass = 8192;

void append_values(Workspace& work, TensorId tensor, std::vector<float>& out) {
  const Matrix values = work.value(tensor);
  out.resize(out.size() + values.rows * values.cols);
  const std::span<float> added = std::span(out).last(values.rows * values.cols);
  work.backend().download(values, added.data());
  // With this bound, no score overflows either.
  constexpr float kLargest = 1e15F;
  if (std::ranges::all_of(added, [](float x) { return std::abs(x) < kLargest; })) return;
  throw DivergenceError(
      "a tower's output is not finite\n  look for extreme dense values in the side files, or train with a lower rate");
}

std::vector<float> biases_of_eligible(std::span<const float> biases, const std::vector<bool>& is_eligible) {
  std::vector<float> filtered(is_eligible.size(), kExcluded);
  for (size_t item = 0; item < filtered.size(); ++item) {
    if (is_eligible[item]) filtered[item] = biases.empty() ? 0 : biases[item];
  }
  return filtered;
}

}  // namespace

std::vector<bool> catalogue_of(const Entities& items, const Histories& histories) {
  std::vector<bool> catalogue(histories.items());
  for (uint32_t item = 0; item < catalogue.size(); ++item)
    catalogue[item] = histories.count(item) > 0 || items.is_described(item);
  return catalogue;
}

std::vector<UserState> users_with_history(const Histories& histories) {
  std::vector<UserState> users;
  for (uint32_t user = 0; user < histories.users(); ++user) {
    if (!histories.of(user).empty()) users.push_back({user, histories.of(user), histories.end()});
  }
  return users;
}

Recommender::Recommender(Towers& towers, const TowerInputs& inputs, const Histories& histories, Pull pull,
                         ThreadPool& pool, std::shared_ptr<const ItemScores> items)
    : towers_(towers),
      inputs_(inputs),
      histories_(histories),
      pull_(std::move(pull)),
      pool_(pool),
      items_(items ? std::move(items) : score_items()) {}

std::shared_ptr<const ItemScores> Recommender::score_items() {
  const RetrievalHead& head = towers_.head();
  auto scores = std::make_shared<ItemScores>();
  scores->vectors.reserve(histories_.items() * towers_.dim());
  std::vector<uint32_t> items;
  for (size_t first = 0; first < histories_.items(); first += kRowsPerPass) {
    items.resize(std::min(kRowsPerPass, histories_.items() - first));
    std::iota(items.begin(), items.end(), first);
    const Batch batch = inputs_.of_items(items, histories_, histories_.end());
    Workspace& work = towers_.of(Side::kItem).forward(batch, pull_(batch->keys));
    append_values(work, head.item, scores->vectors);
    if (head.item_bias) append_values(work, *head.item_bias, scores->biases);
    if (first == 0) append_values(work, head.repeat_weights, scores->repeat_weights);
  }
  return scores;
}

std::vector<float> Recommender::user_vectors(std::span<const UserState> users) {
  const bool has_sequences = !towers_.graph().sequences.empty();
  const size_t longest =
      towers_.graph().pools_whole_history(histories_.is_ordered()) ? SIZE_MAX : towers_.head().options.history;
  const size_t at_once = has_sequences ? ceil_div(kEntriesPerPass, longest) : kRowsPerPass;
  std::vector<float> vectors;
  for (size_t first = 0; first < users.size(); first += at_once) {
    const Batch batch = inputs_.of_users(users.subspan(first, std::min(at_once, users.size() - first)), longest);
    append_values(towers_.of(Side::kUser).forward(batch, pull_(batch->keys)), towers_.head().user, vectors);
  }
  return vectors;
}

std::vector<Adjustment> Recommender::adjustments_for(const UserState& user, bool drops_seen) const {
  std::vector<Adjustment> adjustments;
  if (drops_seen) {
    for (const Visit& visit : user.history) adjustments.push_back({visit.item, kExcluded});
    return adjustments;
  }
  for (const Repeat& repeat : find_repeats(user, histories_)) {
    Adjustment& adjustment = adjustments.emplace_back(Adjustment{repeat.item});
    for (const uint32_t weight : repeat.weights) adjustment.bonus += items_->repeat_weights[weight];
  }
  return adjustments;
}

std::vector<Hits> Recommender::recommend(std::span<const UserState> users, const ListOptions& options) {
  const std::vector<float> queries = user_vectors(users);
  const std::vector<float> biases = biases_of_eligible(item_biases(), options.is_eligible);
  return find_top_k({packed(queries.data(), users.size(), towers_.dim()), item_vectors(), options.top, biases.data(),
                     [&](size_t query) { return adjustments_for(users[query], options.drops_seen); }},
                    pool_);
}

std::vector<Hits> Recommender::similar(std::span<const uint32_t> items, const ListOptions& options) {
  std::call_once(items_->has_unit_vectors, [&] { items_->unit_vectors = unit_rows(item_vectors()); });
  const ConstMatrix units = packed(items_->unit_vectors.data(), histories_.items(), towers_.dim());
  std::vector<float> queries;
  for (const uint32_t item : items) queries.insert(queries.end(), units.row(item), units.row(item + 1));
  const std::vector<float> biases = biases_of_eligible({}, options.is_eligible);
  return find_top_k({packed(queries.data(), items.size(), units.cols), units, options.top, biases.data(),
                     [&](size_t query) {
                       return std::vector<Adjustment>{{items[query], kExcluded}};
                     }},
                    pool_);
}

}  // namespace rectool
