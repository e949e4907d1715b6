#pragma once

#include "cli/job/saved_model.h"
#include "core/retrieval/recommender.h"
#include "core/scoring/session.h"
#include "eval/vectors/named_vectors.h"

namespace rectool {

// Gives a saved model's events, with the descriptions that its side files have now. Any other kind of model is refused.
EventLog load_saved_events(const SavedModel& model, Log& log);

// Says which items a list may have.
struct ListFilters {
  std::optional<std::string> seen;  // "keep" or "drop"; by default as the job says
  std::optional<std::string> among;
  std::optional<std::string> exclude;

  bool any() const { return seen || among || exclude; }
  bool drops_seen(const Job& job) const { return seen ? seen == "drop" : job.eval.ranking->drops_seen.value_or(false); }
  std::vector<bool> eligible_items(const Job& job, const Entities& items, const Histories& histories, Log& log) const;
};

// A checkpoint's towers, and all that they read. Any number of threads may share it. The log and the histories must
// outlive it.
struct FrozenTowers {
  FrozenTowers(const Checkpoint& checkpoint, const Job& job, const EventLog& events, const Histories& all)
      : weights(checkpoint), inputs(job.data, events), histories(all) {}

  FrozenModel weights;
  TowerInputs inputs;
  const Histories& histories;
};

// A Recommender for one thread, and the owner of all that it runs on. The model must outlive it.
class SavedRecommender {
 public:
  SavedRecommender(const FrozenTowers& model, const SessionOptions& options,
                   std::shared_ptr<const ItemScores> items = nullptr);

  Recommender& operator*() { return recommender_; }
  Recommender* operator->() { return &recommender_; }

 private:
  ThreadPool pool_;
  std::unique_ptr<Backend> backend_;
  FrozenParameters parameters_;
  Towers towers_;
  Recommender recommender_;
};

// Gives the towers' outputs for all known users, or all items of the catalogue. If items have a bias, it is their last
// number, and the users' is 1. So a product of two is the score without its term for repeats.
NamedVectors load_tower_vectors(const SavedModel& model, Side side, Log& log);

}  // namespace rectool
