#pragma once

#include "core/data/events/tower_inputs.h"

namespace rectool {

// Some events of one user that are predicted together. They share the user's vector and its products with the
// negatives, which are most of the work.
struct Example {
  uint32_t user = 0;
  uint32_t first = 0;  // within the user's history
  uint32_t count = 0;
};

// Cuts the events of one role into examples and batches. Each of those events is a target once.
//
// In an ordered log, an example's history is what came strictly before it, and a batch has examples of about one time,
// since they share the popularity of the items. Otherwise an example has random events of a user, and its history has
// the others.
class EpochPlan {
 public:
  struct Options {
    EventRole role = EventRole::kTrained;
    size_t targets = 1;     // of an example, unless more share one time
    size_t batch_size = 1;  // in events; a batch's last example may pass it
    uint64_t seed = 0;
    // With it, an example is a stretch of a history, in which each time is predicted from up to so many events before.
    std::optional<size_t> window;
  };
  struct Step {
    std::span<const Example> examples;
    uint64_t events = 0;
    uint32_t moment = 0;  // No example is earlier.
  };

  EpochPlan(const Histories& histories, const Options& options);
  EpochPlan(const EpochPlan&) = delete;
  EpochPlan& operator=(const EpochPlan&) = delete;

  std::span<const Step> steps() const { return steps_; }
  std::span<const Visit> targets_of(const Example& example) const {
    return visits_of(example.user).subspan(example.first, example.count);
  }
  // The history may be cut to `longest` events, and may lie in `scratch`.
  UserState state_before(const Example& example, size_t longest, std::vector<Visit>& scratch) const;

 private:
  std::span<const Visit> visits_of(uint32_t user) const;
  void shuffle_histories(EventRole role, Random& random);
  void add_examples(uint32_t user, const Options& options, Random& random);
  void order_examples(const Options& options, Random& random);
  void cut_into_steps(const Options& options);

  const Histories& histories_;
  // These two hold all histories, if the log has no order.
  std::vector<Visit> shuffled_;
  std::vector<uint32_t> shuffled_starts_;
  std::vector<Example> examples_;
  std::vector<Step> steps_;
};

}  // namespace rectool
