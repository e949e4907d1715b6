#pragma once

#include "cli/launch/cluster.h"
#include "core/checkpoint/run_directory.h"
#include "core/data/split/holdout.h"
#include "core/train/expiry.h"
#include "core/train/trainer.h"
#include "eval/lists/list_test_set.h"

namespace rectool {

// Describes where the time of a run went, over all its workers.
struct TimeSpent {
  // All workers call it together. `steps` are those that this process has taken.
  static TimeSpent gather(const Trainer& trainer, uint64_t steps, Cluster& cluster, const RunContext& context);

  const StageSeconds& own() const { return stages[rank]; }

  std::vector<StageSeconds> stages;  // by worker
  size_t rank = 0;
  size_t slowest = 0;
  ClusterMode mode = ClusterMode::kSync;  // as it was fitted to the data
  size_t servers = 0;                     // It is 0 in a local run.
  uint64_t steps = 1;
  bool oversubscribed = false;  // whether this machine has more workers than cores
  ResourceUse own_use;
  std::vector<KernelTime> kernels;
  // These three are sums over the workers.
  Traffic traffic;
  double cpu_seconds = 0;
  uint64_t bytes_in_training = 0;
};

// One user's latest items and their list, by names for people.
struct SampleList {
  std::string user;
  size_t events = 0;
  Names history;  // the latest first
  Names list;
};

struct TrainResult {
  struct Words {
    size_t vocabulary = 0;
    std::optional<double> kept_per_second;  // after subsampling
  };

  // The checkpoint that stands for the run, and its metrics if it was validated.
  Path checkpoint() const { return run.checkpoint_path(state.result_step()); }
  MetricValues metrics() const;
  // These two count the rows of one epoch.
  uint64_t rows_skipped() const;
  uint64_t rows_held_out() const;
  std::optional<uint64_t> kept_epoch() const;

  RunDirectory run{""};
  TrainState state;
  std::optional<SplitName> split;  // of the validation data
  int signal = 0;                  // It is nonzero if that signal stopped the run.
  // These three are about this process, and not about the whole run.
  double seconds = 0;
  std::optional<double> rows_per_second;
  TimeSpent time;
  std::optional<std::vector<TableGrowth>> tables;  // Only rank 0 of a graph's run has them.
  std::optional<Words> words;                      // Only word2vec has them.
  // Only rank 0 has these two, and only for a model that retrieves items.
  std::optional<ListContext> lists;
  std::vector<SampleList> samples;
};

}  // namespace rectool
