#pragma once

#include "core/checkpoint/checkpoint.h"
#include "core/data/data_config.h"
#include "core/data/infer/column_kind.h"
#include "core/model/graph_reader.h"
#include "core/train/cluster_config.h"
#include "core/train/train_config.h"
#include "core/word2vec/config.h"
#include "eval/metrics/eval_config.h"

namespace rectool {

// Only a new model is adapted to its data. A saved one keeps what it was given.
enum class JobStart { kNewModel, kSavedModel };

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
  std::vector<ColumnChoice> inferred;
  bool only_corrects_slots = false;  // all that names its slots is options from --set
  // These say whether the events are still to decide them.
  bool leaves_temperature_open = false;
  bool leaves_batch_size_open = false;
  Node resolved;  // with every default and inferred slot written out
};

// Resolves a config whose layers have been merged. It opens no data, unless there are slots to infer.
Job read_job(Node config, Log& log, JobStart start = JobStart::kNewModel);
// Gives the job of a checkpoint, with `config` in place of its own. Its layers and vocabularies come from the
// checkpoint.
Job read_saved_job(const Checkpoint& checkpoint, Node config);
JobRecord record_of(const Job& job);

// Gives the column whose rows stand and fall together: that of a grouped metric, or else of a grouped holdout.
std::optional<std::string> group_column(const Job& job);
// From now on the job measures only that part of its rows. Those with one value in `group` stay together.
void divide_rows(Job& job, Part part, const std::optional<std::string>& group);

// If the job runs a shell command, this logs it.
void announce_command(const Job& job, Log& log);

}  // namespace rectool
