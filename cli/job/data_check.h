#pragma once

#include "cli/job/saved_model.h"
#include "eval/profile/data_profile.h"
#include "eval/profile/shift_detector.h"

namespace rectool {

// What a pass over all of a job's data has found. It refers to the job's schema.
struct DataCheck {
  DataProfile profile;
  bool trainable = false;                    // whether training would accept the rows
  std::optional<std::vector<Shift>> shifts;  // They are looked for only against a run.
};

// Reads the training and validation data with the code that training uses, and warns of what would spoil a model.
DataCheck check_job_data(const Job& job, Log& log);

// Compares the request's data with what the run was trained on. It warns only of changes, because advice on the schema
// would come again every day, and would stop a pipeline.
DataCheck check_against_run(const SavedModel& model, Log& log);

}  // namespace rectool
