#pragma once

#include "core/base/log.h"
#include "eval/profile/run_profile.h"

namespace rectool {

// One way in which a column differs from what a run was trained on.
struct Shift {
  std::string code;
  std::string column;
  std::string message;  // about the first of the files
  Names files;          // empty if it shows only in all of them together
};

// Compares new data with a run's profile, file by file. A shift has to be both large and far beyond chance: real logs
// differ a little every day, and with enough rows any difference is significant.
class ShiftDetector {
 public:
  // The arguments must outlive it. `known_keys` are the model's, ascending and by table.
  ShiftDetector(const RunProfile& profile, const Dataset& data, const KeySets& known_keys, const Names& ignored);

  // Batches must come in the order of the files.
  void add(const Batch& batch);
  std::vector<Shift> finish();

 private:
  void close_file();
  void note(std::vector<Shift> found, const std::optional<std::string>& file);

  const RunProfile& profile_;
  const Dataset& data_;
  const Names& ignored_;
  std::string file_;
  StatisticsSampler sampler_;
  SampledStatistics all_;
  std::map<std::pair<std::string, std::string>, std::string> examples_;
  std::vector<Shift> shifts_;
};

void warn_of_shifts(const std::vector<Shift>& shifts, Log& log);

}  // namespace rectool
