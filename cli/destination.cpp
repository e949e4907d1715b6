#include "cli/destination.h"

#include "core/checkpoint/run_directory.h"

namespace rectool {

namespace {

// Those that are still there.
std::vector<Path> training_files(const Job& job) {
  std::vector<Path> files;
  for (const auto& entry : inputs_of(job)) {
    for (const Path& pattern : entry.second) {
      try {
        std::ranges::copy(list_data_files({pattern}), std::back_inserter(files));
      } catch (const DataError&) {
        continue;
      }
    }
  }
  return files;
}

}  // namespace

namespace fs = std::filesystem;

Destination::Destination(const std::optional<std::string>& path, const std::vector<Path>& inputs,
                         const SavedModel& model) {
  if (!path) {
    stream_ = File::standard_output();
    return;
  }
  if (fs::exists(*path) && !fs::is_regular_file(*path)) {
    stream_ = File::append_to(*path);
    return;
  }
  const Path target = real_path(*path);
  const auto is_target = [&](const Path& file) {
    std::error_code absent;
    return fs::equivalent(file, target, absent);
  };
  if (std::ranges::any_of(inputs, is_target) ||
      (fs::exists(target) && std::ranges::any_of(training_files(model.job), is_target))) {
    throw ConfigError("--output: {} is one of the input files", shown(*path));
  }
  if (std::ranges::any_of(RunDirectory(model.run_directory()).records(), is_target) || Checkpoint::is_part(target)) {
    throw ConfigError("--output: {} is a part of the run", shown(*path));
  }
  file_.emplace(target);
}

}  // namespace rectool
