#pragma once

#include "cli/runtime.h"

namespace rectool {

// The directory of a checkpoint's run; or its own, if it has been taken out of that.
Path run_of(const Checkpoint& checkpoint);

// The model that --run names.
struct SavedModel {
  SavedModel(const RunFlags& flags, Log& log);

  // All the workers call it together, and rank 0 reads the tensors.
  void load_into(const Engine& engine) const;

  Path run_directory() const { return run_of(checkpoint); }

  // Refuses the run's own data if it needs a command that the user has not given.
  void require_readable_data() const;

  RunRequest request;
  Checkpoint checkpoint;
  Job job;
};

std::vector<Path> absolute_paths(const Names& arguments);

}  // namespace rectool
