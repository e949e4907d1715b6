#pragma once

#include "cli/job/deciding/measure.h"
#include "cli/job/train.h"

namespace rectool {

// Reads a config that is to be trained many times, and refuses one that cannot be.
Job read_repeatable_job(const GivenConfig& config, Log& log);

// Gives the config with one more key typed over it.
GivenConfig with_key(GivenConfig config, std::string key, Node value);

// One of the many runs of a comparison or a search. It is trained without a word, and goes when the object does.
class ScratchRun {
 public:
  // It is called after each step. To give the run up, it throws.
  using Watch = std::function<void(const TrainState&)>;

  // The log gets a status line with the `name`. The run sees only that `part` of its validation data.
  ScratchRun(const GivenConfig& config, Path directory, std::string name, Log& log, Part part = Part::kAll,
             Watch watch = {});

  const TrainResult& result() const { return result_; }
  std::vector<Warning> warnings() const { return quiet_.warnings(); }
  // Without `data`, it takes the validation data.
  Measurement measure(const std::vector<Path>& data, Part part, const std::optional<std::string>& group);

 private:
  ScratchDirectory directory_;
  GivenConfig reading_;
  SilentLog quiet_;
  TrainResult result_;
};

}  // namespace rectool
