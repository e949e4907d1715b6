#pragma once

#include <array>
#include <numeric>
#include <string_view>

#include "core/base/stopwatch.h"

namespace rectool {

enum class Stage { kRead, kPull, kForward, kBackward, kPush, kEvaluate, kSave };

inline constexpr std::array<std::string_view, 7> kStageNames{"read", "pull",     "forward", "backward",
                                                             "push", "evaluate", "save"};

// Where the wall-clock time of a run goes. Every moment is charged to exactly one stage.
class StageClock {
 public:
  void restart() { watch_.lap(); }
  // Gives `stage` the time since the last charge.
  void charge(Stage stage) { seconds_[static_cast<size_t>(stage)] += watch_.lap(); }

  const std::array<double, kStageNames.size()>& seconds() const { return seconds_; }
  // All but evaluation and saving.
  double training_seconds() const {
    return std::accumulate(seconds_.begin(), seconds_.begin() + static_cast<size_t>(Stage::kEvaluate), 0.0);
  }

 private:
  Stopwatch watch_;
  std::array<double, kStageNames.size()> seconds_{};
};

}  // namespace rectool
