#pragma once

#include <vector>

#include "core/base/json.h"
#include "core/train/state.h"

namespace rectool {

// Rows of neighbouring scores, by weight. A few dozen are enough to draw both the ROC curve and the calibration.
struct ScoreBin {
  double score = 0;  // the mean
  double positives = 0;
  double negatives = 0;

  double weight() const { return positives + negatives; }
  void merge(const ScoreBin& other) {
    positives += other.positives;
    negatives += other.negatives;
    if (other.weight() > 0) score += (other.score - score) * other.weight() / weight();
  }
};

struct LabelScores {
  std::string label;
  std::vector<ScoreBin> bins;  // ascending
};

// The line of a run's curves.jsonl for the pass that has just ended. `kind` is "train" or "valid".
Json scores_line(std::string_view kind, const TrainState& state, const std::vector<LabelScores>& scores);
std::vector<LabelScores> read_scores(const Json& line);

}  // namespace rectool
