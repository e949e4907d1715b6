#pragma once

#include "core/config/section.h"

namespace rectool {

// Scales the rates of all optimizers, step by step.
struct Schedule {
  enum class Kind { kConstant, kLinear, kExponential, kPlateau };

  Kind kind = Kind::kConstant;
  size_t warmup_steps = 0;
  double factor = 1;            // linear: at the end; exponential: per `steps`; plateau: per cut
  std::optional<size_t> steps;  // linear: the length, which by default is the run's
  size_t patience = 0;          // plateau: epochs without improvement before a cut

  // `step` counts from 1, and `cuts` is how often the plateau schedule has cut the rate.
  double at(uint64_t step, size_t cuts) const;
  // A linear schedule ends with its run, so a run that continues another after `first_step` starts its own.
  double in_run(uint64_t step, uint64_t first_step, size_t cuts) const {
    return at(step - (kind == Kind::kLinear ? first_step : 0), cuts);
  }
};

// An exponential schedule has `exponential_steps` unless it says otherwise.
Schedule read_schedule(Section options, std::string_view default_type, std::optional<size_t> exponential_steps);

}  // namespace rectool
