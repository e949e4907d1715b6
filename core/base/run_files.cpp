#include "core/base/run_files.h"

#include <fnmatch.h>

#include <algorithm>
#include <array>

namespace rectool::run_files {

// A copy of a run may lack its hidden files.
bool is_run(const Path& directory) {
  const auto has = [&](const Path& name) { return identity_of(directory / name).has_value(); };
  return has(kCheckpoints) && (has(kLock) || has(kMetrics));
}

bool belongs_to_run(const Path& path) {
  constexpr std::array kNames{kCheckpoints, kConfig, kCurves, kMetrics, kProfile, kReport, kResult, kState};
  const Path directory = path.parent_path();
  const std::string name = path.filename();
  if (std::ranges::count(kNames, name) > 0) return is_run(directory);
  return directory.filename() == kLogs && fnmatch("@(worker|server)-+([0-9]).log", name.c_str(), FNM_EXTMATCH) == 0 &&
         is_run(directory.parent_path());
}

}  // namespace rectool::run_files
