#pragma once

#include "cli/job/job.h"
#include "core/data/dataset.h"
#include "core/train/run_context.h"

namespace rectool {

// Gives the files, directories and globs that a job reads, by config key.
std::map<std::string, std::vector<Path>> inputs_of(const Job& job);

struct JobData {
  DatasetPtr train;
  DatasetPtr valid;  // It is null if the job has no validation files, until rows are held out.
};

// Refuses training data in which a slot or a label never occurs.
JobData open_job_data(const Job& job, Log& log, const DatasetOptions& options = {});
// Divides the training data, if the job has a holdout. `state` and `parent` are those of the job's run. All workers
// call it together.
JobData hold_out(JobData data, const Job& job, const TrainState& state, const SeenRows& parent,
                 const WorkerContext& context);

// Opens data that a model is applied to. A slot that never occurs there is only a warning.
DatasetPtr open_other_data(const std::vector<Path>& patterns, const Job& job, DatasetOptions options, Log& log);
// Lists all that the job reads. The files of `data` are the very versions that it was opened with.
JobFiles files_of(const Job& job, const JobData& data);

// Says how the data is read, and which of its columns the job does not use.
void describe_reading(const Dataset& data, const Job& job, Log& log);

std::vector<Path> absolute_paths(const Names& arguments);

}  // namespace rectool
