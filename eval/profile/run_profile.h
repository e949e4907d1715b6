#pragma once

#include "core/checkpoint/run_directory.h"
#include "core/train/admission.h"
#include "core/train/observer.h"
#include "eval/profile/sampled_statistics.h"

namespace rectool {

// Describes the data of a run's first epoch. It is stored as profile.json.
struct RunProfile {
  bool complete = false;
  SampledStatistics data;
  // By table: the share of its values that made a new row, or were too rare for one. Keys get rarer as data passes, so
  // more data of the same kind has at most this share of unseen ones.
  std::map<std::string, double> new_key_shares;

  // Returns nothing if the run has no profile.
  static std::optional<RunProfile> load(const RunDirectory& run);
};

// Makes the profile from the batches of training, in jobs of the pool, and saves it. A resumed run adds to the one that
// it finds.
class RunProfiler final : public Observer {
 public:
  // All workers make theirs together.
  RunProfiler(const RunContext& context, const Admission& admission, const RunDirectory& run, bool resumed);

  Stage stage() const override { return Stage::kRead; }
  void after_step(const StepResult& step, const TrainState& state) override;
  void after_epoch(const TrainState& state) override { save(state, true); }
  void after_run(const TrainState& state) override { save(state, false); }

 private:
  void sample_waiting_batches();
  void save(const TrainState& state, bool complete);

  RunContext context_;
  Admission admission_;
  const RunDirectory& run_;
  SampledStatistics earlier_;
  std::shared_ptr<StatisticsSampler> sampler_;  // until the profile is saved
  std::vector<Batch> waiting_;
  PoolJob<void> job_;
};

}  // namespace rectool
