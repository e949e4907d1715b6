#pragma once

#include <array>
#include <string_view>

namespace rectool {

// Describes what a worker spends its time on. Those before kEvaluate are training itself.
enum class Stage { kRead, kPull, kForward, kBackward, kPush, kWait, kEvaluate, kSave };

inline constexpr std::array<std::string_view, 8> kStageNames{"read", "pull", "forward",  "backward",
                                                             "push", "wait", "evaluate", "save"};

inline const char* activity_of(Stage stage) {
  constexpr std::array kActivities{"reading data",       "pulling parameters", "in a forward pass",
                                   "in a backward pass", "pushing gradients",  "waiting for others",
                                   "evaluating",         "saving a checkpoint"};
  return kActivities.at(static_cast<size_t>(stage));
}

struct StageSeconds {
  std::array<double, kStageNames.size()> seconds{};

  double& operator[](Stage stage) { return seconds.at(static_cast<size_t>(stage)); }
  double operator[](Stage stage) const { return seconds.at(static_cast<size_t>(stage)); }

  double computing() const { return (*this)[Stage::kForward] + (*this)[Stage::kBackward]; }
  double exchanging() const { return (*this)[Stage::kPull] + (*this)[Stage::kPush]; }
  // What does not depend on other processes.
  double own_work() const { return (*this)[Stage::kRead] + computing(); }
  double training() const { return own_work() + exchanging() + (*this)[Stage::kWait]; }
  double total() const { return training() + (*this)[Stage::kEvaluate] + (*this)[Stage::kSave]; }
};

}  // namespace rectool
