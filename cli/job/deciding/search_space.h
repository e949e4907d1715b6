#pragma once

#include "cli/job/given_config.h"
#include "cli/job/job.h"
#include "kernels/random.h"

namespace rectool {

// Values by dotted key, each as --set would take it. A trial has only those that differ from the default's.
using Choices = std::map<std::string, std::string>;

GivenConfig with_choices(GivenConfig config, const Choices& choices);
// Gives text such as "model.dropout=0.2 train.batch_size=1024".
std::string describe(const Choices& choices);

// The values that a search may give to each of some keys.
class SearchSpace {
 public:
  // `base` is the default's config in full. The keys that the user has typed stay as they are. Each of the `overrides`
  // is written key=[a,b], or key=null to leave that key alone.
  SearchSpace(const Job& base, const GivenConfig& given, const Names& overrides);

  const std::map<std::string, Names>& values() const { return values_; }
  // Draws some keys anew, at least one, and keeps the others.
  Choices vary(Choices choices, double share, Random& random) const;

 private:
  void override_with(const std::string& assignment);

  Choices defaults_;
  std::map<std::string, Names> values_;
};

}  // namespace rectool
