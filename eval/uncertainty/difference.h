#pragma once

#include <span>

#include "eval/uncertainty/folds.h"

namespace rectool {

// Says how the measurements of one side differ from each other.
enum class Repeats {
  kSeeds,         // Each is of another model, so their spread adds to the uncertainty.
  kPermutations,  // Chance acts on each row by itself, so the folds show it already.
};

// B less A in one metric.
struct Difference {
  struct Bounds {
    double low;
    double high;
  };

  std::string label;
  std::string name;
  // These two are means, and are absent where the metric is undefined.
  std::optional<double> a;
  std::optional<double> b;
  std::optional<Bounds> interval;  // It has the true difference 95 times in 100.
  double variance_from_rows = 0;
  double variance_from_seeds = 0;
  bool detail = false;

  std::string key() const { return label + "." + name; }
  std::optional<double> value() const { return a && b ? std::optional(*b - *a) : std::nullopt; }
};

// Gives the difference in each metric that both sides have. a[i] and b[i] are a pair, and all are of the same rows.
std::vector<Difference> differences(std::span<const FoldedMetrics> a, std::span<const FoldedMetrics> b,
                                    Repeats repeats);

enum class Outcome { kBetter, kWorse, kCannotTell };

// Judges B.
Outcome outcome_of(const Difference& difference, bool higher_is_better);

// What it would take to tell a difference of the measured size from none.
struct Remedy {
  std::optional<size_t> seeds;  // It is present if more seeds alone would do.
  double times_the_data = 1;    // and otherwise, with as many times the seeds
};

// The difference must have an interval. One that is too small for any test has no remedy.
std::optional<Remedy> remedy_for(const Difference& difference, size_t seeds);

}  // namespace rectool
