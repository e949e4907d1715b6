#pragma once

#include "cli/job/deciding/measure.h"

namespace rectool {

// How a model or a config B stands to another, A.
struct Comparison {
  Monitor monitor;  // It is A's, and decides the outcome.
  SplitName split;
  std::string units;  // what the intervals take for independent
  uint64_t rows = 0;
  size_t seeds = 1;  // With 1, the intervals do not cover them.
  std::vector<Difference> differences;

  const Difference& monitored() const { return *std::ranges::find(differences, monitor.key, &Difference::key); }
  Outcome outcome() const { return outcome_of(monitored(), monitor.higher_is_better); }
};

// Takes pairs of measurements, which must all be of the same rows.
Comparison compare_measured(const Monitor& monitor, std::span<const Measurement> a, std::span<const Measurement> b);

// Trains each config with so many seeds, from its own `train.seed` on. Without `data`, they are measured on their
// validation data.
Comparison compare_configs(const GivenConfig& a, const GivenConfig& b, size_t seeds, const std::vector<Path>& data,
                           Log& log);

Comparison compare_models(SavedModel a, SavedModel b, Log& log);

}  // namespace rectool
