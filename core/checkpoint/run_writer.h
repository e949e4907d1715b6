#pragma once

#include "core/base/log.h"
#include "core/checkpoint/run_directory.h"

namespace rectool {

// Creates a directory in `runs`, named for the time and the model.
Path make_new_directory(const Path& runs, std::string_view model);

// The one process that may change a run's directory, and the run's state from start to end. If it goes before the run
// has started, it leaves nothing behind; if before the run has ended, the run has failed.
class RunWriter {
 public:
  // Creates the directory if need be, and keeps other runs out of it.
  RunWriter(const Path& directory, Log& log);
  // Creates a new directory under `runs`, named for the time and the model, and locks it.
  RunWriter(const Path& runs, std::string_view model, Log& log);
  RunWriter(const RunWriter&) = delete;
  RunWriter& operator=(const RunWriter&) = delete;
  ~RunWriter();

  const RunDirectory& run() const { return run_; }

  // A run that is there is moved aside, and stays until this one has finished. Other files are left alone.
  void start_new_run();
  // Removes what the run wrote after `step`.
  void resume(uint64_t step);
  void end(RunState state);

 private:
  void lock();
  void mark(RunState state);

  std::vector<Path> created_;  // in order
  RunDirectory run_;
  Log& log_;
  std::optional<File> lock_;
  std::optional<RunState> state_;
};

}  // namespace rectool
