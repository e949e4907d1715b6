#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "kernels/random.h"

namespace rectool {

// A made-up world of clicks, whose true click probabilities are known.
class SyntheticLog {
 public:
  SyntheticLog() = default;
  SyntheticLog(const SyntheticLog&) = delete;
  SyntheticLog& operator=(const SyntheticLog&) = delete;
  virtual ~SyntheticLog() = default;

  // Appends one row's features as slot text, and returns the logit of its click.
  virtual double draw(Random& random, std::string& features) const = 0;
  // Gives a config for rows in train/ and valid/ whose label is `click`.
  virtual std::string config() const = 0;
};

// `shape` is "criteo" or "towers".
std::unique_ptr<SyntheticLog> make_synthetic_log(std::string_view shape, uint64_t seed);

}  // namespace rectool
