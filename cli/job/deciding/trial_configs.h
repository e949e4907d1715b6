#pragma once

#include "cli/job/deciding/search_directory.h"

namespace rectool {

// Reads a trial's job without showing the warnings that the user's own job has given already.
Job read_quietly(const GivenConfig& config);

// Makes the configs of a search's runs from the user's config.
class TrialConfigs {
 public:
  // `job` is that of `given`. The arguments must outlive it.
  TrialConfigs(const GivenConfig& given, const Job& job, const SearchDirectory& directory)
      : given_(given), job_(job), directory_(directory) {}

  // The first trial has the user's settings, and a holdout that suits a search.
  GivenConfig first() const;
  // Takes the config that the first trial saved. The functions below it need that.
  void set_default(const std::string& yaml);
  GivenConfig with(const Choices& choices) const;
  // Gives the YAML of the final model, which takes back what `first` has changed.
  std::string final_text(const Choices& choices) const;

  // A config with all defaults written out stays the same in all else when one key is changed.
  GivenConfig in_full(Node config) const;

 private:
  GivenConfig with_own(GivenConfig config, std::initializer_list<const char*> keys) const;
  GivenConfig with_cache(GivenConfig config) const;

  const GivenConfig& given_;
  const Job& job_;
  const SearchDirectory& directory_;
  GivenConfig default_;
};

}  // namespace rectool
