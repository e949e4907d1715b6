#pragma once

#include "core/base/log.h"
#include "core/retrieval/baselines.h"
#include "eval/lists/list_metrics.h"
#include "eval/uncertainty/folds.h"

namespace rectool {

// What stands beside the metrics of a model's lists. It does not depend on the model.
struct ListContext {
  bool drops_seen = false;
  uint64_t users = 0;                                            // who have a history and a target
  std::array<MetricValues, Baselines::kNames.size()> baselines;  // for those users
  uint64_t new_users = 0;                                        // who have a target and no history
  MetricValues new_user_metrics;                                 // of the recent bestsellers, which they get
};

// Events in the numbers of a log that does not have them. A user or an item that it lacks has a number beyond its last.
struct LaterEvents {
  std::vector<Event> events;
  std::vector<Key> user_keys;  // by number
  uint64_t skipped = 0;
};

// Some users' later events, by which lists over the whole catalogue are judged.
class ListTestSet {
 public:
  // Of the users with a history, a fixed sample of at most `most_users` is taken.
  ListTestSet(const Histories& histories, LaterEvents later, const ListEvalConfig& config,
              std::vector<bool> is_eligible, size_t most_users);

  uint64_t rows() const { return rows_; }
  uint64_t skipped() const { return skipped_; }
  // All workers call it together, and each ranks for some of the users.
  MetricValues measure(Recommender& recommender, Collective& group) const;
  // Two models may know different users. To compare those, the new users count too, with the list that they get.
  enum class Users { kKnown, kAll };
  FoldedMetrics measure_folds(Recommender& recommender, Users users) const;
  ListContext context() const;

 private:
  struct Case {
    uint32_t user;
    Key key;
    std::vector<uint32_t> targets;
  };

  void add_case(std::span<const Event> events, Key key);
  // It ends early if the user has asked to stop.
  void rank(std::span<const Case> cases, Recommender& recommender,
            const std::function<void(const Case&, const Hits&)>& take) const;

  const Histories& histories_;
  const ListEvalConfig& config_;
  ListOptions options_;
  uint64_t rows_ = 0;
  uint64_t skipped_;
  uint64_t digest_ = 0;
  double sampled_share_ = 1;  // of the known users
  std::vector<Case> known_;
  std::vector<Case> new_;
};

// Gives the log's held-out events as a ListTestSet takes them.
LaterEvents held_out_events(const EventLog& log);

// Gives the events of another log as a ListTestSet takes them. It warns if `log` has many of them already.
LaterEvents later_events(const EventLog& log, const EventLog& other, Log& messages);

// Warns if some baseline has a higher value of that metric than the model.
void warn_if_baseline_wins(const MetricValues& metrics, const ListContext& context, const std::string& key, Log& log);

// Warns if the metrics rest on few users, because most have no earlier events.
void warn_if_few_users(const ListContext& context, Log& log);

}  // namespace rectool
