#pragma once

#include "core/base/log.h"
#include "core/checkpoint/checkpoint.h"
#include "core/checkpoint/journal.h"

namespace rectool {

// How each report starts, and so is told from a user's own file.
inline constexpr std::string_view kPageSignature = "<!DOCTYPE html>\n<!-- Written by rectool. -->\n";

// The files of one run.
class RunDirectory {
 public:
  explicit RunDirectory(Path path) : path_(std::move(path)) {}
  // A new directory under `runs`, named for the time and the model.
  static RunDirectory create_new(const Path& runs, std::string_view model);

  const Path& path() const { return path_; }
  Path config_file() const { return path_ / "config.yaml"; }
  Path result_file() const { return path_ / "result.json"; }
  Path profile_file() const { return path_ / "profile.json"; }
  Path report_file() const { return path_ / "report.html"; }
  bool owns_report() const { return is_replaceable(report_file(), kPageSignature); }
  Journal metrics() const { return Journal(path_ / "metrics.jsonl"); }
  Journal curves() const { return Journal(path_ / "curves.jsonl"); }
  // The files beside the checkpoints.
  std::vector<Path> records() const;
  Path checkpoint_path(uint64_t step) const;

  // Ascending.
  std::vector<uint64_t> checkpoint_steps() const;
  bool holds_run() const { return !checkpoint_steps().empty(); }
  // `which` is "best", "last" or a step; by default the one that stands for the run. The path may also be a
  // checkpoint's own.
  Checkpoint checkpoint(const std::optional<std::string>& which = {}) const;

  // Creates the directory and keeps other runs out of it for as long as this object lives.
  void lock();
  // Removes what a run wrote after `step`.
  void rewind(uint64_t step);
  // Makes way for a new run. One that is there is kept aside until the new one has a checkpoint, so that a
  // bad row does not leave the user with no model at all. Other files are left alone.
  void start_afresh(Log& log);
  // Keeps the last `count` checkpoints, and the best.
  void prune(size_t count, const TrainState& state) const;

 private:
  Path overwritten() const { return path_ / "checkpoints" / "overwritten"; }
  void remove_checkpoint(uint64_t step) const;

  Path path_;
  std::optional<File> lock_;
};

}  // namespace rectool
