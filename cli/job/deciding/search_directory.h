#pragma once

#include "cli/job/deciding/search_space.h"
#include "cli/job/settings.h"
#include "cli/job/train_plan.h"

namespace rectool {

struct Trial {
  enum class State { kFinished, kPoor, kTooSlow, kFailed };

  Choices choices;
  State state = State::kFinished;
  std::string error;
  std::vector<double> curve;    // the best value so far, after each epoch
  std::optional<double> value;  // of the monitored metric, on the searched rows
  double seconds = 0;
  double ended_at = 0;  // in seconds of the whole search
};

std::string_view name_of(Trial::State state);

// All that a search needs to go on.
struct SearchRecord {
  Settings settings;  // of the job and its files
  std::string base;   // the config of the first trial, in full
  std::vector<Trial> trials;
};

// The files of one search. It keeps other searches out.
class SearchDirectory {
 public:
  SearchDirectory(Path path, IfRunExists if_search_exists);

  const Path& path() const { return path_; }
  Path best_run() const { return path_ / "best"; }
  Path best_config() const { return path_ / "best.yaml"; }
  Path report() const { return path_ / "report.html"; }
  // It goes with the object.
  const Path& scratch() const { return scratch_->path(); }

  // Gives the record of the search that is resumed, which must have the same settings, or else a new one.
  SearchRecord open_record(Settings settings) const;
  void save(const SearchRecord& record) const;

 private:
  Path record_file() const { return path_ / "search.json"; }

  Path path_;
  bool resumes_;
  std::optional<File> lock_;
  std::optional<ScratchDirectory> scratch_;
};

}  // namespace rectool
