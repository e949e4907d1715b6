#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/data/batch.h"
#include "core/data/values/moments.h"
#include "core/model/model.h"
#include "core/train/collective.h"
#include "core/train/state.h"

namespace rectool {

// Gives what a model scored on the data of its own run: its validation or, if it had none, its parent's score there.
MetricValues reference_metrics(const TrainState& state);

// Decides whether a model scores far worse on new data than it did on its own. Then the data is likely to be broken,
// as when its labels were joined to the wrong rows, and training on it would spoil the model.
class DropDetector {
 public:
  explicit DropDetector(const Schema& schema) : labels_(schema.labels), values_(labels_.size()) {}

  // These two learn how much the new rows' metrics may be off by chance. All workers gather together.
  void add(const Batch& batch, const Outputs& outputs);
  void gather(Collective& group);

  // Gives a sentence about the first label whose metric has dropped.
  std::optional<std::string> find_drop(const MetricValues& reference, const MetricValues& now) const;

 private:
  bool is_drop(size_t label, const std::string& metric, double before, double now) const;

  const std::vector<Label>& labels_;
  std::vector<Moments> values_;            // by label: of the label itself if it is binary, and otherwise of the loss
  std::vector<Moments> scores_ = values_;  // by label, if it is binary
};

}  // namespace rectool
