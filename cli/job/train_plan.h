#pragma once

#include "cli/job/given_config.h"
#include "cli/job/job.h"
#include "core/checkpoint/run_directory.h"

namespace rectool {

// What to do if the output directory holds a run already.
enum class IfRunExists { kRefuse, kOverwrite, kResume, kResumeOrStart };

// The job that `train` was asked for, and the checkpoint that it goes on from, if any.
struct TrainPlan {
  Job job;
  uint64_t last_step = 0;  // of the run that is resumed
  std::optional<Checkpoint> resumed;
  std::optional<Checkpoint> parent;  // of a new run with `train.init_from`
  Optimizers saved_optimizers;       // those of either
  bool overwrites = false;
};

// Decides between a new run, a resume and a continuation, and writes nothing. Only the leader has to see the output
// directory, but every worker must see a parent's.
TrainPlan plan_training(const GivenConfig& given, IfRunExists if_run_exists, bool is_leader, Log& log);

// To be called once the directory is locked: checks that no other run has written there since the plan was made.
void require_as_planned(const RunDirectory& run, const TrainPlan& plan);

// Refuses, by name, a data file that is not the one that the checkpoint was trained on.
void require_same_files(const Checkpoint& checkpoint, const JobFiles& now);

}  // namespace rectool
