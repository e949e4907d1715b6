#pragma once

#include "core/checkpoint/run_directory.h"

#include "cli/job/given_config.h"
#include "cli/job/job.h"
#include "core/train/run_context.h"

namespace rectool {

// What a model is wanted for. Only measuring is harmless if its run has not finished, and serving takes no other.
enum class Purpose { kMeasure, kUse, kServe, kContinue };

// The checkpoint that was named, or else the one that stands for the run, as far as the run's state allows.
Checkpoint choose_checkpoint(const RunDirectory& run, const std::optional<std::string>& which, Purpose purpose,
                             Log& log);

// Describes which saved model is wanted, and how its new data is to be read.
struct ModelRequest {
  std::optional<Path> run;  // By default it is the config's `output`.
  std::optional<std::string> checkpoint;
  GivenConfig config;
  std::vector<Path> data;  // If it is empty, the run's own data may be used.
};

RunDirectory find_run(const ModelRequest& request);

// A checkpoint, and its job as the request has adjusted it.
struct SavedModel {
  SavedModel(ModelRequest wanted, Purpose purpose, Log& log);

  // All workers call it together, and rank 0 reads the tensors.
  void load_into(const RunContext& context) const;
  void log_loaded(uint64_t table_rows, Log& log) const;

  Path run_directory() const { return run_of(checkpoint); }

  // Refuses the run's own data if it needs a command that the user has not given.
  void require_readable_data() const;

  ModelRequest request;
  Checkpoint checkpoint;
  Job job;
};

}  // namespace rectool
