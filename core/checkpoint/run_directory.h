#pragma once

#include "core/base/atomic_file.h"
#include "core/base/run_files.h"
#include "core/checkpoint/checkpoint.h"
#include "core/checkpoint/journal.h"

namespace rectool {

// Each report starts with this, which tells it from a user's own file.
inline constexpr std::string_view kPageSignature = "<!DOCTYPE html>\n<!-- Written by rectool. -->\n";

enum class RunState { kTraining, kInterrupted, kFailed, kFinished };

std::string_view name_of(RunState state);

// The files of one run, for anyone to find and read. A RunWriter changes them.
class RunDirectory {
 public:
  explicit RunDirectory(const Path& path);

  const Path& path() const { return path_; }
  Path config_file() const { return path_ / run_files::kConfig; }
  Path result_file() const { return path_ / run_files::kResult; }
  Path profile_file() const { return path_ / run_files::kProfile; }
  Path report_file() const { return path_ / run_files::kReport; }
  Path state_file() const { return path_ / run_files::kState; }
  Path lock_file() const { return path_ / run_files::kLock; }
  bool owns_report() const { return is_replaceable(report_file(), kPageSignature); }
  Journal metrics() const { return Journal(path_ / run_files::kMetrics); }
  Journal curves() const { return Journal(path_ / run_files::kCurves); }
  // The files beside the checkpoints.
  std::vector<Path> records() const;
  Path checkpoints() const { return path_ / run_files::kCheckpoints; }
  Path checkpoint_path(uint64_t step) const;

  // A run that was killed counts as interrupted. One of format 1 has no state.
  std::optional<RunState> state() const;

  // The steps are in ascending order.
  std::vector<uint64_t> checkpoint_steps() const;
  bool holds_run() const { return !checkpoint_steps().empty(); }
  // Says whether the path is a checkpoint's own directory, and not a run's.
  bool is_checkpoint() const;
  Checkpoint last_checkpoint() const;
  // `which` is "best", "last" or a step; by default the one that stands for the run. It can be read even if the run
  // removes it meanwhile.
  Checkpoint checkpoint(const std::optional<std::string>& which = {}) const;

  // Where a run that `--overwrite` has moved aside lies, until this one has finished. The oldest is number 1.
  Path overwritten(size_t number) const;
  // For the end of a message: where those are, if there are any.
  std::string describe_overwritten() const;

 private:
  Checkpoint find_checkpoint(const std::optional<std::string>& which) const;

  Path path_;
};

// The directory of a checkpoint's run; or its own, if it has been taken out of that.
Path run_of(const Checkpoint& checkpoint);

}  // namespace rectool
