#pragma once

#include "cli/job/runtime.h"
#include "core/checkpoint/run_directory.h"

namespace rectool {

// What a model is wanted for. Only measuring is harmless if its run has not finished.
enum class Purpose { kMeasure, kUse, kContinue };

// The checkpoint that was named, or else the one that stands for the run, as far as the run's state allows.
Checkpoint choose_checkpoint(const RunDirectory& run, const std::optional<std::string>& which, Purpose purpose,
                             Log& log);

// The model that --run names.
struct SavedModel {
  SavedModel(const RunFlags& flags, Purpose purpose, Log& log);

  // All the workers call it together, and rank 0 reads the tensors.
  void load_into(const RunContext& context) const;

  Path run_directory() const { return run_of(checkpoint); }

  // Refuses the run's own data if it needs a command that the user has not given.
  void require_readable_data() const;

  std::optional<Path> config_file;  // that -c names
  RunRequest request;
  Checkpoint checkpoint;
  Job job;
};

std::vector<Path> absolute_paths(const Names& arguments);

}  // namespace rectool
