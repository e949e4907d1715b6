#pragma once

#include "cli/runtime.h"

namespace rectool {

// The model that --run names, loaded and ready to score.
class SavedModel {
 public:
  SavedModel(const RunFlags& flags, Log& log);

  const Checkpoint& checkpoint() const { return checkpoint_; }
  const Job& job() const { return job_; }
  const Engine& engine() const { return runtime_.engine(); }

 private:
  Checkpoint checkpoint_;
  Job job_;
  Runtime runtime_;
};

std::vector<Path> absolute_paths(const Names& arguments);

}  // namespace rectool
