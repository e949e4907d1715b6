#pragma once

#include <cstdint>
#include <numeric>

#include "core/train/metric_values.h"

namespace rectool {

enum class StopReason { kNone, kEpochs, kMaxSteps, kEarlyStopping, kNoValidation, kInterrupted };

std::string_view name_of(StopReason reason);

// The validation of the model as it was at one step.
struct Validation {
  uint64_t epoch = 0;
  uint64_t step = 0;
  uint64_t skipped = 0;  // bad rows
  std::optional<double> monitored;
  MetricValues metrics;
};

// These are the counts of one pass over the training files. Every record is in exactly one of the counts.
struct EpochTotals {
  uint64_t trained = 0;
  uint64_t skipped = 0;
  uint64_t held_out = 0;
  double loss = 0;
  double weight = 0;

  std::optional<double> mean_loss() const { return weight > 0 ? std::optional(loss / weight) : std::nullopt; }
};

// The pass over the held-out rows with which a run has ended.
struct Refit {
  uint64_t validated_step = 0;  // of the checkpoint that it started from
  uint64_t last_step = 0;       // before it; a resume goes on from there
  uint64_t rows = 0;
};

// Everything beside the parameters that a run needs to go on as if it had never stopped. Random draws need no state:
// they are keyed by the seed, the epoch and the step.
struct TrainState {
  uint64_t step = 0;
  // With `train.init_from`: the checkpoint, and its step, from which this run counts on.
  std::string parent;
  uint64_t first_step = 0;
  std::vector<uint64_t> inherited_rows;  // by table
  std::vector<uint64_t> dropped_rows;
  std::optional<Validation> parent_score;  // on this run's data

  // These two are decided when a run starts.
  bool shuffles_all = false;         // whether the files are so ordered that windows would not do
  bool keeps_format_1_rows = false;  // whether its holdout and its windows are those of format 1

  uint64_t epochs = 0;  // finished ones
  // Records of the current epoch already used: one count if the workers share the rows, else one each.
  std::vector<uint64_t> positions;
  std::string split;  // what they are places in: "rows", "files", or "none" and a hash of the workers' files
  uint64_t rows_trained = 0;
  EpochTotals current;
  EpochTotals previous;

  std::optional<Validation> best;
  std::optional<Validation> latest;
  uint64_t stale_epochs = 0;  // since the best
  uint64_t rate_cuts = 0;
  StopReason stop_reason = StopReason::kNone;
  std::optional<Refit> refit;

  uint64_t own_steps() const { return step - first_step; }
  uint64_t position() const { return std::accumulate(positions.begin(), positions.end(), uint64_t{0}); }
  const EpochTotals& last_epoch() const { return current.weight > 0 ? current : previous; }
  // The step of the checkpoint that stands for the run.
  uint64_t result_step() const {
    return stop_reason == StopReason::kEarlyStopping && best && !refit ? best->step : step;
  }
  // Gives the validation of the model of that step, or of the one that it was refitted from.
  std::optional<Validation> validation_of(uint64_t model_step) const;
};

void to_json(Json& json, const TrainState& state);
void from_json(const Json& json, TrainState& state);

}  // namespace rectool
