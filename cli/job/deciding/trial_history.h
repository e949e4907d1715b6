#pragma once

#include "cli/job/deciding/search_directory.h"

namespace rectool {

// An ensemble's members learn alike, so settings are tried on a quarter of them, and several times as many are tried.
// This gives the choices that make a trial so small, if the job allows it.
Choices screening_for(const Job& job, const SearchSpace& space);

// What a search's trials say so far: which are best, and how long the rest of the search will take. Trial 0 is the
// default.
class TrialHistory {
 public:
  static constexpr size_t kReruns = 3;  // of each finalist
  // The final run has more rows than a trial, and may take more epochs.
  static constexpr double kFinalRunInTrials = 1.5;

  // It sees the trials that are added later too.
  TrialHistory(const std::vector<Trial>& trials, Monitor monitor, double budget_seconds)
      : trials_(trials), monitor_(std::move(monitor)), budget_(budget_seconds) {}

  // All trials after the first have these choices.
  void screen_with(Choices screening) { screening_ = std::move(screening); }
  const Choices& screening() const { return screening_; }
  // Gives the trial that the later ones are set against: the default, with as many members as they have.
  size_t baseline() const { return screening_.empty() ? 0 : 1; }
  Choices full_size_choices(size_t trial) const;

  // More is better.
  double merit(double value) const { return monitor_.higher_is_better ? value : -value; }
  // Gives the finished trials, the best first.
  std::vector<size_t> ranking() const;
  // Gives the default, and then the best trials that there is time to run again.
  std::vector<size_t> finalists() const;
  // Says whether a running trial is so far behind the others that it should be given up.
  bool is_poor(const Trial& trial) const;

  // Says how many times as long as its trial a finalist takes.
  double full_size_cost() const;
  // In a round, each finalist runs once.
  double seconds_for_round() const;
  double seconds_for_final_run() const;
  // Gives the time to keep for the finalists' rounds and the final run.
  double seconds_to_finish() const;

 private:
  double full_size_seconds(size_t trial) const { return trials_[trial].seconds * (trial == 0 ? 1 : full_size_cost()); }

  const std::vector<Trial>& trials_;
  Monitor monitor_;
  double budget_;
  Choices screening_;
};

}  // namespace rectool
