#pragma once

#include <mutex>
#include "core/retrieval/top_k.h"
#include "core/retrieval/towers.h"

namespace rectool {

// Says which lists are wanted.
struct ListOptions {
  size_t top = 10;
  bool drops_seen = false;
  std::vector<bool> is_eligible;  // by item
};

// Marks the items that can be recommended at all: those with an event or a description.
std::vector<bool> catalogue_of(const Entities& items, const Histories& histories);

// Gives each of them as they are at the end.
std::vector<UserState> users_with_history(const Histories& histories);

// What a model says of all items. Any number of Recommenders may share it.
struct ItemScores {
  std::vector<float> vectors;
  std::vector<float> biases;
  std::vector<float> repeat_weights;
  // They are computed when they are first needed.
  mutable std::vector<float> unit_vectors;
  mutable std::once_flag has_unit_vectors;
};

// Ranks all items with a model's weights, which must not change while the object is in use.
class Recommender {
 public:
  // Gives the weights for a batch's keys.
  using Pull = std::function<Parameters&(const KeySets&)>;

  // Computes the vectors of all items, as they are at the end of the histories, unless it is given another
  // Recommender's. The arguments must outlive the object.
  Recommender(Towers& towers, const TowerInputs& inputs, const Histories& histories, Pull pull, ThreadPool& pool,
              std::shared_ptr<const ItemScores> items = nullptr);

  const std::shared_ptr<const ItemScores>& items() const { return items_; }
  ConstMatrix item_vectors() const { return packed(items_->vectors.data(), histories_.items(), towers_.dim()); }
  std::span<const float> item_biases() const { return items_->biases; }
  // The vectors lie back to back.
  std::vector<float> user_vectors(std::span<const UserState> users);

  std::vector<Hits> recommend(std::span<const UserState> users, const ListOptions& options);
  // Ranks by the cosine of the items' vectors. An item is not in its own list.
  std::vector<Hits> similar(std::span<const uint32_t> items, const ListOptions& options);

 private:
  std::shared_ptr<const ItemScores> score_items();
  std::vector<Adjustment> adjustments_for(const UserState& user, bool drops_seen) const;

  Towers& towers_;
  const TowerInputs& inputs_;
  const Histories& histories_;
  Pull pull_;
  ThreadPool& pool_;
  std::shared_ptr<const ItemScores> items_;
};

}  // namespace rectool
