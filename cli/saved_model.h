#pragma once

#include "cli/runtime.h"

namespace rectool {

// The model that --run names.
struct SavedModel {
  SavedModel(const RunFlags& flags, Log& log);

  // All the workers call it together, and rank 0 reads the tensors.
  void load_into(const Engine& engine) const;

  // Or the checkpoint's own, if it has been taken out of its run.
  Path run_directory() const;

  // Refuses the run's own data if it needs a command that the user has not given.
  void require_readable_data() const;

  RunRequest request;
  Checkpoint checkpoint;
  Job job;
};

std::vector<Path> absolute_paths(const Names& arguments);

}  // namespace rectool
