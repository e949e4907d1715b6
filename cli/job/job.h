#pragma once

#include "cli/config_flags.h"
#include "core/checkpoint/checkpoint.h"
#include "core/data/dataset.h"
#include "core/model/graph_reader.h"
#include "core/train/cluster_config.h"
#include "core/train/train_config.h"
#include "core/word2vec/config.h"
#include "eval/metrics/eval_config.h"

namespace rectool {

// A whole config, checked and typed.
struct Job {
  std::optional<Word2vecConfig> word2vec;  // with it, `data` and `eval` are empty and the graph is only a layout
  DataConfig data;
  ModelConfig model;
  TrainConfig train;
  EvalConfig eval;
  Monitor monitor;
  ClusterConfig cluster;
  std::optional<Path> output;
  bool only_corrects_slots = false;  // all that names its slots is options from --set
  Node resolved;                     // with every default and inferred slot written out
};

std::optional<Path> output_of(const Node& config);
std::optional<Path> parent_of(const Node& config);
bool reads_standard_input(const Node& config);
// Removes the `cluster` keys that belong to one mode.
void erase_mode_keys(Node& config);
// And those that belong to `train.device: cuda`.
void erase_gpu_keys(Node& config);

// Opens no data, unless there are slots to infer.
Job read_job(Node config, Log& log);

// The job of a checkpoint, with `config` in place of its own. Its vocabularies come from the checkpoint.
Job read_saved_job(const Checkpoint& checkpoint, Node config, Log& log);
// Says so if the job runs a command.
void announce_command(const Job& job, Log& log);
Node saved_config(const Checkpoint& checkpoint);

// The files, directories and globs that a job reads, by config key.
std::map<std::string, std::vector<Path>> inputs_of(const Job& job);
JobRecord record_of(const Job& job);

using Settings = std::map<std::string, std::string>;

// The resolved config by dotted key, for comparing jobs: all of it but where the files are and how many threads run.
Settings settings_of(const Job& job);
// Adds what is in the files, unless each worker has its own.
void add_files(Settings& settings, const Job& job, const JobFiles& files);

struct JobData {
  DatasetPtr train;
  DatasetPtr valid;  // null if there is none
};

// All that the job reads. Those of `data` are the very versions that it was opened with.
JobFiles files_of(const Job& job, const JobData& data);

void note_unused_columns(const Dataset& data, const Job& job, Log& log);

// Refuses training data in which a slot or label never occurs.
JobData open_job_data(const Job& job, Log& log, const DatasetOptions& options = {});
// For data that a model is applied to, where a slot that never occurs is only suspicious.
DatasetPtr open_other_data(const std::vector<Path>& patterns, const Job& job, DatasetOptions options, Log& log);

}  // namespace rectool
