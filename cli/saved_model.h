#pragma once

#include "cli/runtime.h"

namespace rectool {

// The model that --run names.
struct SavedModel {
  SavedModel(const RunFlags& flags, Log& log);

  // All the workers call it together, and rank 0 reads the tensors.
  void load_into(const Engine& engine) const;

  // Or the checkpoint's own, if it has been taken out of its run.
  Path run_directory() const {
    const Path parent = checkpoint.directory().parent_path();
    return parent.filename() == "checkpoints" ? parent.parent_path() : checkpoint.directory();
  }

  Checkpoint checkpoint;
  Job job;
};

std::vector<Path> absolute_paths(const Names& arguments);

}  // namespace rectool
