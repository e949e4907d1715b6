#pragma once

#include "cli/job/job.h"
#include "core/checkpoint/run_directory.h"

namespace rectool {

// The job that `train` was asked for, and the checkpoint that it goes on from, if any.
struct TrainPlan {
  Job job;
  std::optional<Checkpoint> resumed;
  std::optional<Checkpoint> parent;  // of a new run with `train.init_from`
  Optimizers saved_optimizers;       // those of either
  bool overwrites = false;
};

// Applies --overwrite, --resume and --resume-or-start to what the output directory holds. Writes nothing.
// Only the worker that `is_leader` has to be able to see that directory; all must see a parent's.
TrainPlan plan_training(const TrainFlags& flags, bool is_leader, Log& log);

// To be called once the directory is locked: checks that no other run has written there since the plan was made.
void require_as_planned(const RunDirectory& run, const TrainPlan& plan);

// Refuses, by name, a data file that is not the one that the checkpoint was trained on.
void require_same_files(const Checkpoint& checkpoint, const JobFiles& now);

}  // namespace rectool
