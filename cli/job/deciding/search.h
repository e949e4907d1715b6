#pragma once

#include "cli/job/deciding/comparison.h"
#include "cli/job/deciding/search_directory.h"

namespace rectool {

struct SearchRequest {
  GivenConfig config;
  Names space;  // what the user has said of it
  std::optional<size_t> trials;
  std::optional<double> budget;  // in seconds, for all from the first trial to the final model
};

// One of the best trials, or the default, run again on other seeds.
struct Finalist {
  size_t trial = 0;
  std::vector<double> values;  // on the searched rows
  std::vector<Measurement> reserved;

  double mean() const;
};

struct SearchResult {
  Monitor monitor;
  std::map<std::string, Names> space;
  std::vector<Trial> trials;
  std::vector<Finalist> finalists;  // The default is the first.
  size_t best = 0;                  // among the trials
  bool ran_short = false;           // whether the default was kept for lack of time
  // B is the best, and A the default. It is on rows that chose nothing.
  Comparison gain;
  size_t baseline = 0;  // It is 1 if the trials after the first are smaller than it.
  Choices best_choices;
  std::string best_config;
};

// Finds the best settings, and leaves enough of the budget to train them. `job` is that of the request's config.
SearchResult search_settings(const SearchRequest& request, const Job& job, const SearchDirectory& directory, Log& log);

}  // namespace rectool
